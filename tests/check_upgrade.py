"""A live upgrade from each release in git's history: `make upgrade-check`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from streamlearn import SpamFilter
from streamlearn.journal.entries import ModelPart
from streamlearn.kafka.journal import KafkaJournal
from streamlearn.kafka.logs import KafkaLogs
from tests.support.broker import free_port
from tests.support.fault_run import check
from tests.support.releases import RELEASES, checked_out, program_in
from tests.support.serve_process import NoKafka, Server
from tests.support.service import COMMAND
from tests.support.traffic import email_records, generated, label_record, label_records

ROOT = Path(__file__).parents[1]
EXAMPLES = generated(1500)

# Today's code with another learning rule, under the next version.
NEXT_RULE = """
import msgspec
from streamlearn.filter import BuiltinScorer
from streamlearn.journal import release
learn = BuiltinScorer.learn
BuiltinScorer.learn = lambda self, mail, *labels: learn(self, type(mail)(mail.lower()), *labels)
versions = msgspec.structs.replace(release.CURRENT.versions, rule=release.CURRENT.versions.rule + 1)
release.CURRENT = release.Release(release.FORMAT, versions)
from streamlearn.cli import main
main()
"""
OWN_MODELS = """
from river import linear_model
from streamlearn import MailFeatures
from streamlearn.experts import Hedge

learner = Hedge([lambda x, word=word: word in x["body"] for word in ("the", "you", "meeting")])
shadow = MailFeatures() | linear_model.LogisticRegression()
"""
# Dies once the model's first part is in the journal.
KILLED_HALFWAY = """
import os
from streamlearn.journal.base import Journal
append = Journal.append
Journal.append = lambda self, entries: [append(self, [next(iter(entries))]), os._exit(9)]
from streamlearn.cli import main
main()
"""


@pytest.fixture(scope="module", params=RELEASES)
def released(request):
    return checked_out(RELEASES[request.param])


@pytest.fixture
def old(service, released):
    """An old worker with labelled and waiting mail, an early label, a lesson and a setting."""
    worker = service.worker("--store-cap", "2GB", program=program_in(released))
    worker.wait_for(lambda metrics: metrics["last_snapshot_timestamp_seconds"], "a snapshot", 180)
    service.send("emails", email_records(EXAMPLES[:1000]))
    early, lesson = EXAMPLES[-1], {"id": None, "mail": {"body": "A lesson"}, "label": "ham"}
    records = [*label_records(EXAMPLES[:600]), label_record(early.name, early.label)]
    service.send("feedback", [*records, (None, json.dumps(lesson))])
    worker.before = worker.wait_for(
        lambda m: (
            (m["labels_total:joined"], m["labels_waiting"], m["stored_emails"]) == (601, 1, 1001)
        ),
        "the traffic",
    )
    backup = service.folder / "old.model"
    subprocess.run([*worker.program, "export", backup], env=service.environment, check=True)
    worker.options, worker.stored_digest = (), int(SpamFilter.load(backup).digest()[:12], 16)
    return worker


def goes_on(service, old, workers, same_model):
    kept = ("emails_total", "labels_", "mistakes", "store_cap_bytes", "label_delay")
    for worker in workers:
        now = worker.ready().metrics()
        assert {name: now[name] for name in old.before if name.startswith(kept)} == {
            name: value for name, value in old.before.items() if name.startswith(kept)
        }
        assert now["regret"] == 0
        assert now["epoch"] == old.before["epoch"] + 1
        assert not same_model or now["model_digest"] == old.stored_digest
    service.send("emails", email_records(EXAMPLES[1000:]))
    service.send("feedback", label_records(EXAMPLES[600:-1]))  # 400 of them for the old one's mail
    check(service, workers, 1500, upgrade_epoch=old.before["epoch"] + 1)
    assert workers[0].metrics()["labels_total:joined"] == 1501


@pytest.mark.parametrize("with_folder", [True, False])
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_new_release_takes_over(service, old, ending, with_folder):
    getattr(old, ending)()
    if not with_folder:
        old.wipe()
    old.program = (COMMAND,)
    # What no checkpoint or snapshot covers is folded with the present rule.
    goes_on(service, old, [old.start()], same_model=ending == "stop")


def test_under_a_changed_rule_all_end_alike_and_the_old_worker_stops_and_says_why(service, old):
    next_rule = (sys.executable, "-c", NEXT_RULE)
    without_folder = service.worker("--snapshot-interval", "1h", program=next_rule).ready()
    assert "has format 3, and this release reads up to" in old.refusal()
    assert without_folder.metrics()["model_digest"] != old.stored_digest
    old.program = next_rule
    goes_on(service, old, [without_folder, old.start()], same_model=False)

    service.worker("--snapshot-interval", "2s", program=next_rule).ready()
    time.sleep(8)  # they compare their whole state at each snapshot
    figures = [worker.metrics() for worker in service.workers]
    assert [(m["reloads_total"], m["snapshot_digest"] > 0) for m in figures] == [(0, True)] * 3
    assert "its rule version is higher" in service.worker().refusal()


def test_an_upgrade_that_is_killed_halfway_is_run_again_and_can_be_rolled_back(service, old):
    assert old.stop() == 0
    old.program = (sys.executable, "-c", KILLED_HALFWAY)
    assert old.start().process.wait(90) == 9
    journal = KafkaJournal(KafkaLogs(service.cluster))
    *_, last = journal.read(*journal.bounds())
    journal.close()
    assert isinstance(last.entries[0], ModelPart)
    old.program = (COMMAND,)
    goes_on(service, old, [old.start()], same_model=True)
    assert "approximate" in service.command("rollback", "--before", "1h").stdout


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_an_embedded_state_folder_opens_whole_with_its_own_models(tmp_path, ending):
    def send(path, body):
        headers = {"Authorization": f"Bearer {token}"}
        request = Request(f"http://{address}/v1/{path}", body, headers)
        with urlopen(request) as answer:
            return json.load(answer)

    def label(example):
        said = {"id": example.name, "label": "spam" if example.label else "ham"}
        assert send("label", json.dumps(said).encode()) == {"outcome": "joined"}

    (tmp_path / "own.py").write_text(OWN_MODELS)
    site, address, token = NoKafka(tmp_path), f"127.0.0.1:{free_port()}", "sixteen or more letters"
    old = checked_out(RELEASES["0.2.0"])
    site.environment |= {"STREAMLEARN_HTTP_TOKEN": token, "PYTHONPATH": f"{old}:{tmp_path}"}
    options = "--learner", "own:learner", "--shadow", "mine=own:shadow", "--audit", "0.5"
    server = Server(site, "server", "--http", address, *options)
    with server:
        server.ready()
        for number, example in enumerate(EXAMPLES[:200]):
            send("score", example.mail)
            if number < 150:
                label(example)
        before = server.counted(200, 150)
        score = send("explain", EXAMPLES[-1].mail)["score"]
        getattr(server, ending)()
    site.environment["PYTHONPATH"] = f"{ROOT}:{tmp_path}"
    with server:
        server.ready()
        now = server.metrics()
        kept = ("emails_total", "label", "mistakes", "shadow_", "say", "audit_emails", "stored_")
        kept += ("learner_mistakes", "expert_mistakes:combined", "expert_mistakes:learner")
        before = {name: value for name, value in before.items() if name.startswith(kept)}
        assert {name: now[name] for name in before} == pytest.approx(before)
        assert before["shadow_mistakes:mine"] > 0 and now["set_aside:mine"] == 0
        assert send("explain", EXAMPLES[-1].mail)["score"] == score
        assert (
            "own:learner goes on from its checkpoint" in server.log_file.read_text()
        ) or ending == "kill"
        for example in EXAMPLES[150:200]:
            label(example)
        assert server.stop() == 0


@pytest.mark.timeout(900)
def test_every_example_in_the_released_docs_still_runs(released):
    wanted = "not links and not invoice"  # no release has the pages of the invoice's test
    tests = [sys.executable, "-m", "pytest", "-q", "tests/test_docs.py", "-k", wanted]
    subprocess.run(
        tests, cwd=ROOT, env=os.environ | {"STREAMLEARN_DOCS": str(released)}, check=True
    )

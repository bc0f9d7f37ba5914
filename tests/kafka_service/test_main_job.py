"""Real mail through a real broker, across a restart, to a real Prometheus."""

import subprocess
from itertools import pairwise

from tests.support.broker import wait_until
from tests.support.prometheus import program
from tests.support.recount import assert_equals_recount
from tests.support.service import total
from tests.support.traffic import generated

MAILS = 6046


def scraped(prometheus):
    figures = {}
    for labels, value in prometheus.query('{__name__=~"streamlearn_.+"}'):
        name = labels.pop("__name__").removeprefix("streamlearn_")
        own = [text for label, text in labels.items() if label not in ("job", "instance")]
        figures[":".join([name, *own])] = value
    return figures


def test_replayed_corpus_is_scored_learned_and_scraped(service, corpus, prometheus):
    index = corpus("spamassassin") / "index"
    worker = service.worker().ready()
    with (
        prometheus([worker.port]) as server,
        service.start_command("replay", index) as replay,
    ):
        before = worker.counted(2000)
        assert before["stored_emails"] > total(before, "labelled_emails")  # some mail is waiting
        assert worker.stop() == 0
        after = worker.start().counted(0)
        assert after["trained"] == 1
        assert after["labels_total:joined"] >= before["labels_total:joined"]
        assert replay.wait() == 0
        wait_until(lambda: scraped(server).get("labels_total:joined") == MAILS, "the last scrape")
        figures = scraped(server)

    verdicts, labels = service.verdicts(), service.last_labels()
    assert sorted(verdict["delivery"] for verdict in verdicts) == sorted(service.deliveries())
    assert len(verdicts) == len(labels) == total(figures, "labels_total") == MAILS
    assert_equals_recount(figures, verdicts, labels)
    assert 0 < figures["score_mistakes"] < MAILS / 5  # a filter that learned nothing makes 1,896
    positions = [int(mail_id.rsplit("-", 1)[1]) for mail_id in labels]
    assert sum(a > b for a, b in pairwise(positions)) > MAILS / 10

    text = worker.get("/metrics")[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_replay_can_label_just_the_mistakes_that_the_service_makes(service):
    service.worker().ready()
    service.command("replay", "--generate", 1500, "--only-mistakes", "--delay", 10)
    truths, labels = [example.label for example in generated(1500)], service.last_labels()
    expected = {}
    for verdict in service.verdicts():
        is_spam = truths[int(verdict["id"].rsplit("-", 1)[1]) - 1]
        if verdict.get("reason", "").startswith("no ") or (verdict["verdict"] == "spam") != is_spam:
            expected[verdict["id"]] = "spam" if is_spam else "ham"
    assert labels == expected
    assert 0 < len(labels) < 1500

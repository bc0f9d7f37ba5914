"""Records in their users' own shape, in and out of a real worker."""

import json
import random
from collections import defaultdict

import pytest

from tests.support.broker import wait_until
from tests.support.comments import MAPPED, comment, decision
from tests.support.service import total

FLAKY_DECODER = """
from pathlib import Path
from streamlearn import TryAgain

def decode(value):
    if value == b"slow" and Path("down").exists():
        raise TryAgain("the registry is down")
    if value == b"secret":
        raise KeyError(value)
    return {"text": value.decode()}
"""


def routes(service, *verdicts):
    service.topics |= {verdict: f"{service.cluster.instance}-{verdict}" for verdict in verdicts}
    return [f"--route={verdict}={service.topics[verdict]}" for verdict in verdicts]


def headers_of(message):
    return {name: value.decode() for name, value in message.headers()}


def dead_letters(service):
    return [json.loads(message.value()) for message in service.read("dead-letters")]


def assert_all_passed_on_in_order(service, verdict):
    offsets = defaultdict(list)
    for message in service.read(verdict):
        source, _, offset = headers_of(message)["streamlearn-delivery"].rpartition("/")
        offsets[source].append(int(offset))
    assert all(found == sorted(found) for found in offsets.values())
    passed = [f"{source}/{offset}" for source, found in offsets.items() for offset in found]
    assert sorted(passed) == sorted(service.deliveries())


def test_records_are_passed_on_as_they_came_or_get_a_dead_letter(service):
    worker = service.worker(*MAPPED, *routes(service, "ham", "spam")).ready()
    service.command("deny", "junk.example")
    service.configure("ham", "max.message.bytes", 20_000)  # behind the worker's back
    wait_until(lambda: "junk.example" in service.command("deny").stdout, "the rule")
    denied = json.dumps({"comment": {"text": "Buy", "author": {"name": "a@junk.example"}}})
    forged = [("trace", b"1"), ("Streamlearn-Verdict", b"ham"), ("trace", b"2"), ("null", None)]
    records = [
        (b"\xff key", comment(0, "Nice video").encode(), forged),
        (b"large", comment(1, "word " * 5000).encode(), []),
        (None, b'{"comment_id": "c2", "words": "secret"}', []),
        (b"avro", b"\0\0\0\0\x07\x0csecret", []),
        (b"deleted", None, []),
        (None, None, []),
        (b"denied", denied.encode(), forged),
    ]
    producer = service.producer()
    for key, value, headers in records:
        producer.produce(service.topics["emails"], value, key, 1, headers=headers)
    assert producer.flush(60) == 0
    service.send("feedback", [(None, decision(0, False)), (None, decision(2, True))])
    service.command("label", "spam", "c1")  # in our own shape, whatever --field says
    metrics = worker.wait_for(
        lambda m: (
            total(m, "emails_total") == 7 and m["labels_total:joined"] + m["labels_waiting"] == 3
        ),
        "the verdicts and labels",
    )
    assert (metrics["emails_not_understood_total"], metrics["emails_not_routed_total"]) == (2, 1)
    assert metrics["labels_total:joined"] == 2

    clean, [spam] = list(service.read("ham")), service.read("spam")
    passed = [records[n][:2] for n in (0, 2, 3, 4)] + [(None, b"")]
    assert [(message.key(), message.value()) for message in clean] == passed
    assert spam.value() == denied.encode()
    assert spam.headers()[:4] == [
        *(("trace", b"1"), ("trace", b"2"), ("null", b"")),
        ("streamlearn-verdict", b"spam"),
    ]
    assert headers_of(spam)["streamlearn-delivery"] == f"{service.topics['emails']}/1/6"
    assert headers_of(clean[1])["streamlearn-reason"] == "record not understood"
    letters = {letter["offset"]: letter for letter in dead_letters(service)}
    assert sorted(letters) == [1, 2, 3, 4, 5]
    assert service.topics["ham"] in letters[1]["problem"]
    assert letters[2]["keys"] == ["comment_id", "words"]
    assert "--decoder" in letters[3]["problem"]
    assert "secret" not in str(letters)


@pytest.mark.slow
def test_huge_records_after_small_ones_are_routed_in_order_and_in_bounded_memory(service):
    chance, packed = random.Random(0), {"compression.type": "zstd", "batch.size": 10**9}
    packed |= {"linger.ms": 1000}
    service.send("emails", [(f"small-{n}", b"Subject: Small") for n in range(3000)])
    producer = service.producer(**packed)
    for number in range(90):
        size = chance.choice([10, 15_000_000])
        producer.produce(service.topics["emails"], b"\n\n" + b"a" * size, f"m{number}")
        if number % 6 == 5:
            assert producer.flush(60) == 0
    worker = service.worker(*routes(service, "ham"), "--transaction-timeout", "30s")
    worker.counted(3090, seconds=200)
    print(f"peak memory: {worker.peak_memory():.0f} MB")
    assert worker.peak_memory() < 800
    assert_all_passed_on_in_order(service, "ham")


def test_a_decoders_passing_fault_is_retried_and_any_other_gets_a_dead_letter(service):
    (service.folder / "flaky.py").write_text(FLAKY_DECODER)
    (down := service.folder / "down").touch()
    service.send("emails", [(None, value) for value in (b"one", b"slow", b"secret", b"two")], 0)
    worker = service.worker("--decoder", "flaky:decode", *routes(service, "ham"))
    for waits in 1, 2:
        wait_until(lambda n=waits: worker.log.count("the registry is down") == n, "the wait", 180)
        assert worker.get("/readyz")[0] == 503
        if waits == 1:
            assert worker.stop() == 0
            worker.start()
    down.unlink()
    worker.counted(4)
    assert_all_passed_on_in_order(service, "ham")
    [letter] = dead_letters(service)
    assert (letter["offset"], letter["problem"]) == (2, "the decoder raised KeyError")
    assert "secret" not in worker.log


def test_topics_lists_the_routes_and_a_route_to_the_services_own_topics_is_refused(service):
    needs = json.loads(service.command("topics", "--json", "--route", "ham=clean").stdout)
    [topic] = [topic for topic in needs["topics"] if topic["name"] == "clean"]
    assert int(topic["settings"]["max.message.bytes"]) >= 50 * 2**20
    assert [acl for acl in needs["acls"] if acl["name"] == "clean" and "Write" in acl["operations"]]
    for route, cause in [
        (f"spam={service.topics['emails']}", "which the workers read"),
        (f"ham={service.topics['feedback']}", "which the workers read"),
        (f"ham={service.cluster.journal}", "a name of its own"),
        ("junk=other", "spam=TOPIC"),
    ]:
        assert cause in service.command("run", "--route", route, check=False).stderr

import random
from types import SimpleNamespace

import pytest

from streamlearn.kafka.pacing import BATCH_RECORDS, LEAD_RECORDS, PATIENCE_BATCHES, Pacer


def at(*times):
    return [SimpleNamespace(timestamp=time) for time in times]


def times(due):
    return {name: [record.timestamp for record in records] for name, records in due.items()}


@pytest.fixture
def pacer():
    fresh = Pacer()
    fresh.assign([("mail", True, True), ("labels", False, True)])
    return fresh


def test_feedback_waits_for_older_mail_and_mail_for_older_feedback(pacer):
    pacer.add("labels", at(5, 15, 25), has_more=True)
    assert pacer.release() == {}
    pacer.add("mail", at(10, 20), has_more=True)
    assert times(pacer.release()) == {"mail": [10, 20], "labels": [5, 15]}
    pacer.add("mail", at(24, 30), has_more=True)
    assert times(pacer.release()) == {"mail": [24], "labels": [25]}
    assert pacer.holding() == {"mail"}


def test_live_mail_is_not_held_by_a_backlog_of_labels(pacer):
    pacer.add("labels", at(1), has_more=True)
    pacer.add("mail", at(1000), has_more=False)
    assert times(pacer.release())["mail"] == [1000]


def test_mail_goes_first_when_too_many_labels_wait(pacer):
    pacer.add("labels", at(1), has_more=True)
    pacer.add("mail", at(1000), has_more=True)
    assert times(pacer.release(labels_crowded=True)) == {"mail": [1000]}


def test_feedback_leads_another_workers_mail_by_a_count_whatever_time_that_spans():
    pacer, day = Pacer(), 86_400_000
    pacer.assign([("labels", False, True)])
    pacer.add("labels", at(*range(day, 3 * LEAD_RECORDS * day, day)), has_more=False)

    def released(polls):
        return sum(len(pacer.release().get("labels", ())) for _ in range(polls))

    pacer.hear("other", emails=0, feedback=None)
    assert released(50) == LEAD_RECORDS
    pacer.hear("other", emails=5000 * day, feedback=None)
    assert released(PATIENCE_BATCHES - 1) == 5000
    assert released(1) == BATCH_RECORDS  # the other worker has fallen silent


def test_records_that_never_come_do_not_hold_the_rest_for_good(pacer):
    pacer.add("mail", at(10), has_more=True)
    assert sum(bool(pacer.release()) for _ in range(PATIENCE_BATCHES)) == 1


@pytest.mark.parametrize("seed", range(30))
def test_any_timestamps_drain_in_partition_order_without_a_standstill(seed):
    chance, pacer = random.Random(seed), Pacer()
    in_order = seed % 2
    topics = {name: at(*chance.choices(range(10_000), k=1500)) for name in range(6)}
    if in_order:
        topics = {n: sorted(records, key=lambda r: r.timestamp) for n, records in topics.items()}
    pacer.assign((name, name < 3, True) for name in topics)
    unread, released = {name: list(records) for name, records in topics.items()}, {}
    while any(unread.values()) or pacer.holding():
        fetchable = [name for name in unread if unread[name] and name not in pacer.holding()]
        if fetchable:
            name, count = chance.choice(fetchable), chance.randint(1, 900)
            pacer.add(name, unread[name][:count], has_more=count < len(unread[name]))
            del unread[name][:count]
        due = pacer.release()
        assert due or fetchable
        assert sum(map(len, due.values())) <= 2 * BATCH_RECORDS
        for name, records in due.items():
            released.setdefault(name, []).extend(records)
            if in_order and name >= 3:
                later_mail = [
                    r for n in range(3) for r in topics[n][len(released.get(n, ())) :][:1]
                ]
                assert all(mail.timestamp >= records[-1].timestamp for mail in later_mail)
    assert released == topics

"""An idle worker waits longer for records."""

from contextlib import closing

from kafka import TopicPartition

from streamlearn.kafka import waits
from tests.support.broker import wait_until


def test_the_wait_is_long_only_after_a_quiet_spell(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(waits, "monotonic", lambda: now[0])
    clock, seen = waits.IdleClock(), []
    for pause, works in (0.1, False), (1, False), (0, True):
        now[0] += pause
        if works:
            clock.note_work()
        seen.append(clock.is_idle)
    assert seen == [False, True, False]


def test_a_changed_wait_goes_into_the_next_fetch(service):
    with closing(service.cluster.consumer()) as consumer:
        consumer.assign([partition := TopicPartition(service.topics["emails"], 0)])
        consumer.seek(partition, 0)
        waits.set_fetch_wait(consumer, is_idle=True)
        consumer.end_offsets([partition])  # finds the partition's leader
        requests = wait_until(consumer._fetcher._create_fetch_requests, "a fetch")
        assert [request.max_wait_ms for request, _ in requests.values()] == [waits.IDLE_FETCH_MS]

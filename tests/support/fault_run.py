"""Live traffic through three brokers under ACLs, while workers and brokers fail.

python -m tests.support.fault_run [MAILS [FAULTS [SEED]]]
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from streamlearn.evaluation.generator import generated_mail
from streamlearn.kafka.inputs import SESSION_SECONDS
from tests.support.cluster import RestrictedService, ThreeBrokers
from tests.support.recount import assert_equals_recount
from tests.support.service import total
from tests.support.traffic import label_record

OPTIONS = ("--snapshot-interval", "10s")


class Faults:
    """Each public method is one fault, after which the service must recover by itself."""

    def __init__(self, brokers, service, chance):
        self._brokers, self._service, self._chance = brokers, service, chance
        self.workers = [service.worker(*OPTIONS) for _ in range(3)]

    def kill(self):
        worker = self._chance.choice(self.workers)
        worker.kill()
        worker.start()

    def freeze(self):
        self._pause_a_worker(SESSION_SECONDS + self._chance.uniform(1, 4))

    def wipe(self):
        self._wipe([self._chance.choice(self.workers)])

    def wipe_all(self):
        self._wipe(self.workers)

    def add_or_remove(self):
        if len(self.workers) > 3:
            assert self.workers.pop(self._chance.randrange(4)).ready().stop() == 0
        else:
            self.workers.append(self._service.worker(*OPTIONS))

    def kill_broker(self):
        broker = self._brokers.brokers[self._victim()]
        broker.kill()
        broker.start()

    def freeze_broker(self):
        with self._brokers.frozen(self._victim()):
            time.sleep(self._chance.uniform(4, 16))  # the controller gives up on it after 9 s

    def cut_off_broker(self):
        """Workers also pause in mid-batch, while that broker still tells of old outcomes."""
        with self._brokers.cut_off(victim := self._victim()):
            self._brokers.wait_until_fenced(victim)
            for _ in range(2):
                time.sleep(self._chance.uniform(0.5, 2))
                self._pause_a_worker(2.5)

    def _victim(self):
        """With one broker down already, losing another would rightly stop all writes."""
        self._brokers.wait_until_whole()
        return self._chance.choice([1, 2, 3])

    def _pause_a_worker(self, seconds):
        process = self._chance.choice(self.workers).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)

    def _wipe(self, workers):
        for worker in workers:
            worker.kill()
            worker.wipe()
        for worker in workers:
            worker.start()


KINDS = (
    *("kill", "cut_off_broker", "wipe", "freeze_broker", "add_or_remove", "kill_broker"),
    *("freeze", "wipe_all"),
)


def _publish(service, chance, mails_due):
    """Send mail as `mails_due()` allows, with labels early, late, repeated and corrected."""
    producer, errors = service.producer(**{"message.timeout.ms": 600_000}), []
    later, mail, sent = {}, generated_mail(), 0

    def send(kind, key, value):
        producer.produce(
            service.topics[kind], value, key, on_delivery=lambda e, _: errors.append(e)
        )

    while (due := mails_due(sent)) is not None:
        while sent < due:
            sent += 1
            example, luck = next(mail), chance.random()
            labels = [example.label] * (1 + (luck < 0.03))
            if luck > 0.97:
                labels = [not example.label, "retract" if luck > 0.99 else example.label]
            if 0.5 < luck < 0.52:
                send("feedback", *label_record(example.name, labels.pop()))
            send("emails", example.name, example.mail)
            when = sent
            for label in labels:
                when += round(chance.expovariate(1 / 500))
                later.setdefault(when, []).append(label_record(example.name, label))
            for record in later.pop(sent, ()):
                send("feedback", *record)
        producer.poll(0)
        time.sleep(0.01)
    for when in sorted(later):
        for record in later[when]:
            send("feedback", *record)
    assert producer.flush(300) == 0
    assert not any(errors)


def fault_run(brokers, folder, mails, faults, seed=0, say=print):
    chance, began = random.Random(seed), time.monotonic()
    service = RestrictedService(brokers, folder, 4)
    routes = {verdict: f"{service.cluster.instance}-{verdict}" for verdict in ("spam", "ham")}
    service.environment["STREAMLEARN_ROUTE"] = " ".join(map("=".join, routes.items()))
    with service, ThreadPoolExecutor(1) as pool:
        injector, done, abandoned = Faults(brokers, service, chance), Counter(), Event()
        for worker in injector.workers:
            worker.ready()

        def mails_due(sent):
            """A steady trickle, spread over the faults, so that each one strikes live work."""
            if sent == mails or abandoned.is_set():
                return None
            allowed = mails * (done.total() + 1) // (faults + 1)
            return sent + max(1, min((allowed - sent) // 400, 20)) * (sent < allowed)

        publishing = pool.submit(_publish, service, random.Random(seed), mails_due)
        try:
            for number in range(faults):
                time.sleep(chance.uniform(0.5, 2))
                kind = KINDS[number % len(KINDS)]
                getattr(injector, kind)()
                # Every third fault gives the next no time: it strikes during the recovery.
                if number % 3 != 2:
                    for worker in injector.workers:
                        worker.ready()
                done[kind] += 1
                say(f"{time.monotonic() - began:5.0f} s  fault {number + 1}: {kind}")
        finally:
            if done.total() < faults:
                abandoned.set()
        publishing.result()
        figures = check(service, injector.workers, mails)
        return figures | {"routed": check_routes(service, routes), "faults": dict(done)}


def check_routes(service, routes):
    """Each mail is once in the route of its verdict, unchanged and in its partition's order."""
    verdicts = {verdict["delivery"]: verdict["verdict"] for verdict in service.verdicts()}
    waiting = {
        f"{m.topic()}/{m.partition()}/{m.offset()}": hash((m.key(), m.value()))
        for m in service.read("emails")
    }
    for name, topic in routes.items():
        last = defaultdict(lambda: -1)
        for message in service.read(topic):
            headers = {key: value.decode() for key, value in message.headers()}
            delivery, verdict = headers["streamlearn-delivery"], headers["streamlearn-verdict"]
            assert waiting.pop(delivery) == hash((message.key(), message.value()))
            assert verdict == verdicts[delivery]
            assert (verdict == "spam") == (name == "spam")
            source, _, offset = delivery.rpartition("/")
            assert last[source] < int(offset)
            last[source] = int(offset)
    assert not waiting
    return len(verdicts)


def check(service, workers, mails, upgrade_epoch=0):
    """From outside: one verdict a mail, one outcome a label, one ledger and one model."""
    feedback = sum(1 for _ in service.read("feedback"))
    for worker in workers:
        worker.counted(mails, feedback, seconds=300)
    time.sleep(2)  # anything counted twice would show by now
    everyone = [worker.metrics() for worker in workers]
    verdicts = service.verdicts()
    served, published = Counter(v["delivery"] for v in verdicts), Counter(service.deliveries())
    lost, duplicated = (published - served).total(), (served - published).total()
    assert (published.total(), lost, duplicated) == (mails, 0, 0)
    labels = service.last_labels()
    for metrics in everyone:
        assert total(metrics, "labels_total") == feedback
        assert metrics["labels_total:unmatched"] == metrics["labels_waiting"] == 0
        assert metrics["reloads_total"] == total(metrics, "gap_offsets_total") == 0
        assert metrics["hanging_transactions"] == 0
        assert_equals_recount(metrics, verdicts, labels, upgrade_epoch)
    assert len({metrics["model_digest"] for metrics in everyone}) == 1
    return {"mails": mails, "labels": feedback, "lost": lost, "duplicated": duplicated}


if __name__ == "__main__":
    given = [int(argument) for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch, ThreeBrokers(f"{scratch}/kafka") as kafka:
        print(fault_run(kafka, scratch, *given, *(100_000, 50)[len(given) :]))

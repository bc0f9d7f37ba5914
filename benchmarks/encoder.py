"""What a sentence encoder gains and costs, beside the same filter without one.

The table `languages` also tries the encoder in the folder that STREAMLEARN_MULTILINGUAL names.
"""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.feedback import tables_command
from streamlearn import SentenceEncoder, SpamFilter
from streamlearn.journal.entries import pack_excerpts
from streamlearn.mail import Excerpt, read_mail
from streamlearn.mail.encoder import RECOMMENDED
from tests.support import evasions, feedback, starts
from tests.support.corpora import labelled_mail, unpacked
from tests.support.feedback import corpus_stream, figures_of
from tests.support.serve_process import NoKafka, Server
from tests.support.service import total
from tests.support.starts import STARTS, STREAMS, UNRESCUED, play

DRAWS = range(5)
TUNED, UNSEEN = ("enron1", "spamassassin, shuffled"), ("enron2", "enron3", "sms")
REGIMES = "1,000 labelled, then reports", "100 labelled, then reports"
COLUMNS = "(1-ROCA)%", "Ratio", "Spam missed", "Ratio", "Ham lost"

_read = {}  # by encoder and excerpt


class Encoded(SpamFilter):
    """Encodes each mail once for all runs."""

    def __init__(self, encoder=RECOMMENDED):
        super().__init__(encoder=_id_of(encoder))

    def read(self, mail):
        if isinstance(mail, Excerpt):
            return super().read(mail)
        mail = read_mail(mail)
        if (key := (self.encoder, mail.excerpt)) not in _read:
            _read[key] = super().read(mail)
        return _read[key]


class Faltering(Encoded):
    """The encoder misses half of the mail."""

    def read(self, mail):
        return mail if mail.fingerprint % 2 else super().read(mail)


@cache
def _id_of(model):
    return SentenceEncoder(model).id


def _compared(run, new_filter=Encoded):
    """`run` gives the runs of a kind of filter."""
    plain, encoded = figures_of(run(SpamFilter)), figures_of(run(new_filter))
    missed = 100 - plain.spam_caught, 100 - encoded.spam_caught
    return (
        f"{plain.misranked:.3f} → {encoded.misranked:.3f}",
        f"{encoded.misranked / plain.misranked:.2f}",
        f"{missed[0]:.1f}% → {missed[1]:.1f}%",
        f"{missed[1] / missed[0]:.2f}",
        f"{plain.ham_lost:.2f}% → {encoded.ham_lost:.2f}%",
    )


def _runs(names, start, new_filter):
    return (play(STREAMS[n](seed), start, seed, new_filter()) for n in names for seed in DRAWS)


def _gains(names):
    yield ("", *COLUMNS)
    for title in REGIMES:
        yield title, *_compared(partial(_runs, names, STARTS[title]))
        for name in names:
            yield f"- {name}", *_compared(partial(_runs, [name], STARTS[title]))


def unseen_table():
    return _gains(UNSEEN)


def tuned_table():
    return _gains(TUNED)


def unfamiliar_table():
    yield "Unfamiliar ham blocked", "Without", "With"
    trials = {
        "HTML mail": lambda seed, kind: starts.unfamiliar_html(seed, kind)[0],
        "Thai": partial(starts.new_language, 0),
        "Thai, after 20 labels of it": partial(starts.new_language, 20),
    }
    for title, trial in trials.items():
        blocked = ([trial(seed, kind) for seed in DRAWS] for kind in (SpamFilter, Encoded))
        yield title, *(f"{np.mean(one):.0f}%" for one in blocked)


def trouble_table(names=("enron2", "enron3")):
    def missed_by_the_encoder(new_filter):
        for name in names:
            stream = STREAMS[name](0)
            is_missed = np.array([mail.fingerprint % 2 == 1 for mail, _ in stream])
            for seed in DRAWS:
                yield play(stream, start, seed, new_filter()).part(is_missed[start.counted_from :])

    def flooded(new_filter):
        own = STREAMS[names[0]](0)
        for seed, padding in enumerate(feedback.PADDINGS):
            flood = feedback.flood(own, own, padding, 2000)
            mixed, is_flood = feedback.inserted(own, flood, 1500, 2500)
            yield play(mixed, start, seed, new_filter(), ~is_flood)

    yield ("", *COLUMNS)
    start = STARTS[REGIMES[0]]
    yield "The half that gets no vector", *_compared(missed_by_the_encoder, Faltering)
    yield "Other mail, under a flood of padded spam", *_compared(flooded)
    for title in "100 labelled", "100 junked, 100 labelled":
        yield f"{title}, no rescues", *_compared(partial(_runs, names, UNRESCUED[title]))


def padding_table(name="enron2", filler="enron1"):
    stream, fillers = (labelled_mail(unpacked(one)) for one in (name, filler))
    models = SpamFilter(), Encoded()
    for model in models:
        model.serve_and_learn(*zip(*stream[: len(stream) * 2 // 3], strict=True))
    yield "Spam caught", "Without", "With"
    for length in 0, 500, 2000:
        form = "visible filler" if length else None
        caught = (evasions.caught(model, stream, form, fillers, length) for model in models)
        yield f"{length:,} characters of ham on each side", *(f"{one:.0f}%" for one in caught)


def _models():
    multilingual = os.environ.get("STREAMLEARN_MULTILINGUAL")
    return {"English": RECOMMENDED} | ({"multilingual": multilingual} if multilingual else {})


def languages_table():
    comments = starts.shuffled(starts.table_stream("messages", "comments-id.csv"), 0)[:10_000]
    thai = starts.table_stream("messages", "sms-th.csv")

    def runs(stream, start, new_filter):
        return (play(starts.shuffled(stream, seed), start, seed, new_filter()) for seed in DRAWS)

    yield ("", *COLUMNS)
    for name, stream, title in (
        *(("Indonesian", comments, title) for title in REGIMES),
        ("Thai", thai, REGIMES[1]),
        ("enron2", corpus_stream("enron2"), REGIMES[1]),
    ):
        for kind, model in _models().items():
            run = partial(runs, stream, STARTS[title])
            yield f"{name}, {title}: {kind}", *_compared(run, partial(Encoded, model))


def cost_table():
    """Run it alone, or the memory of an encoder that is loaded already is not counted."""
    mails, labels = zip(*starts.shuffled(corpus_stream("spamassassin"), 0)[:800], strict=True)
    yield "", "CPU to read a mail", "To score", "To learn", "Memory", "Stored mail", "Model file"
    SpamFilter().serve_and_learn(mails, labels)
    for kind, name in ({"None": None} | _models()).items():
        memory = psutil.Process().memory_info().rss
        model = SpamFilter(encoder=name)
        read, reading = _timed(lambda: list(map(model.read, mails)))  # noqa: B023
        memory = psutil.Process().memory_info().rss - memory
        excerpts = [mail.excerpt for mail in read]
        _, learning = _timed(lambda: list(map(model.teach, excerpts, labels)))  # noqa: B023
        _, scoring = _timed(partial(model.serve_many, excerpts))
        stored = sum(len(pack_excerpts(excerpts[n : n + 16])) for n in range(0, len(mails), 16))
        yield (
            kind,
            f"+{reading / len(mails) * 1e3:.1f} ms",
            *(f"{seconds / len(mails) * 1e6:.0f} µs" for seconds in (scoring, learning)),
            f"+{memory / 1e6:.0f} MB" if name else "",
            f"{stored / len(mails):,.0f} bytes",
            f"{len(model.to_bytes()) / 1e6:.1f} MB",
        )


def server_table(seconds=5):
    """Through spamd, with mail that arrives at random times."""
    raws = [raw for raw, _ in labelled_mail(unpacked("spamassassin"))]
    yield "Encoder", "Mails a second", "Median wait", "99th percentile", "Without a vector"
    for name, rate in ("off", 500), (RECOMMENDED, 20), (RECOMMENDED, 100), (RECOMMENDED, 500):
        mails = raws[-rate * seconds :]
        with (
            TemporaryDirectory() as folder,
            Server(NoKafka(Path(folder)), "state", "--encoder", name) as server,
            ThreadPoolExecutor(32) as clients,
        ):
            ask = partial(_seconds_for, server.ready().spamd)
            arrivals = np.sort(np.random.default_rng(0).random(len(mails))) * seconds
            waits = list(clients.map(ask, mails, time.monotonic() + arrivals))
            server.counted(len(mails))
            late = total(server.metrics(), "emails_unencoded_total") / len(mails)
        waits = (f"{1e3 * one:.0f} ms" for one in np.percentile(waits, [50, 99]))
        yield name, str(rate), *waits, f"{late:.0%}"


def _seconds_for(address, raw, arrival):
    time.sleep(max(arrival - time.monotonic(), 0))
    began, (host, port) = time.monotonic(), address.split(":")
    with socket.create_connection((host, int(port))) as client:
        client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
        assert b"Spam:" in client.makefile("rb").read()
    return time.monotonic() - began


def _timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


main = tables_command(
    __doc__,
    cost_table,
    server_table,
    unseen_table,
    tuned_table,
    unfamiliar_table,
    trouble_table,
    padding_table,
    languages_table,
)

if __name__ == "__main__":
    main()

"""Streams and runs that show how the filter learns from reports and silence.

A stream is a list of (mail, is spam). The benchmarks print what the tests put limits on.
"""

import random
from dataclasses import replace
from functools import cache
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import REAL_FEEDBACK, SILENCE, LabelQueue
from streamlearn.evaluation.ranking import one_minus_roca
from streamlearn.mail import fields, read_mail
from tests.support.corpora import labelled_mail, unpacked

ENRON = ("enron1", "enron2", "enron3")
NO_REPORTS = replace(REAL_FEEDBACK, spam_reported=0, ham_reported=0)


@cache
def corpus_stream(name):
    return [(read_mail(raw), is_spam) for raw, is_spam in labelled_mail(unpacked(name))]


class Run(NamedTuple):
    is_spam: np.ndarray
    scores: np.ndarray
    blocked: np.ndarray

    def part(self, chosen):
        return Run(*(column[chosen] for column in self))


class Figures(NamedTuple):
    """In percent."""

    ham_lost: float
    spam_caught: float
    misranked: float

    def __str__(self):
        return f"{self.ham_lost:.2f}% | {self.spam_caught:.1f}% | {self.misranked:.3f}"


def figures_of(runs):
    """The mean shares, and the geometric mean of (1-ROCA)%."""
    runs = list(runs)
    return Figures(
        100 * np.mean([run.blocked[~run.is_spam].mean() for run in runs]),
        100 * np.mean([run.blocked[run.is_spam].mean() for run in runs]),
        100 * geometric_mean(max(one_minus_roca(r.scores, r.is_spam), 1e-5) for r in runs),
    )


def play(stream, regime=REAL_FEEDBACK, silence=SILENCE, model=None, is_read=None):
    """Each mail's result on arrival. `is_read` may deny a label, given the mail's position."""
    model, queue, served = model or SpamFilter(), LabelQueue(regime, silence), []
    for position, (mail, is_spam) in enumerate(stream):
        served.append((receipt := model.serve(mail)).served)
        blocked = None if model.untrained else receipt.served.verdict == "spam"
        if is_read and not is_read(position):
            blocked = is_spam  # nobody reports a verdict that they take to be right
        for earlier, label in queue.step(receipt, is_spam, blocked):
            model.learn(earlier, label)
        if queue.silent:
            model.learn_unlabelled(queue.silent)
    return run_of(stream, served)


def frozen_run(taught, unseen, new_filter=SpamFilter):
    model = new_filter()
    for mail, is_spam in taught:
        model.teach(mail, is_spam)
    return run_of(unseen, model.serve_many(mail for mail, _ in unseen))


def run_of(stream, served):
    return Run(
        np.array([is_spam for _, is_spam in stream]),
        np.array([one.score for one in served]),
        np.array([one.verdict == "spam" for one in served]),
    )


def settled(streams, regime=REAL_FEEDBACK, silence=SILENCE, draws=3, start=1000):
    """The figures after the first mails, over streams and draws of the labels."""
    regimes = [replace(regime, seed=seed) for seed in range(draws)]
    runs = (play(stream, one, silence) for stream in streams for one in regimes)
    return figures_of(run.part(slice(start, None)) for run in runs)


def interleaved(*streams):
    """Each stream in its order, spread evenly over the others."""
    placed = [((n + 0.5) / len(one), mail) for one in streams for n, mail in enumerate(one)]
    return [mail for _, mail in sorted(placed, key=lambda pair: pair[0])]


def of_class(stream, is_spam):
    return [pair for pair in stream if pair[1] == is_spam]


def mostly_spam(name, sources):
    """The spam of the source corpora, and a third as much of one corpus's ham."""
    spam = interleaved(*(of_class(corpus_stream(one), True) for one in sources))
    ham = of_class(corpus_stream(name), False)
    kept = sorted(random.Random(0).sample(range(len(ham)), len(spam) // 3))
    return interleaved(spam, [ham[position] for position in kept])


def young(stream, ham, spam, seed, unseen=600):
    """A filter that was taught so many mails of each kind, drawn at random, on others."""
    drawn = random.Random(seed).sample(stream, len(stream))
    pool = drawn[unseen:]
    return frozen_run(
        interleaved(of_class(pool, False)[:ham], of_class(pool, True)[:spam]), drawn[:unseen]
    )


def inserted(stream, others, start, end):
    """The stream with `others` spread between two of its positions, and which mails are those."""
    places = np.r_[np.arange(len(stream)), np.linspace(start, end, len(others))]
    order = np.argsort(places, kind="stable")
    mails = stream + others
    return [mails[position] for position in order], order >= len(stream)


def _texts(stream, is_spam):
    return [fields(mail.excerpt) for mail, _ in of_class(stream, is_spam)]


def _around(length):
    def pad(pitch, filler, chance):
        return f"{filler(length)}\n{pitch[:1500]}\n{filler(length)}"

    return pad


def _shuffled(pitch, filler, chance):
    words = f"{pitch[:1000]} {filler(len(pitch[:1000]))}".split()
    return " ".join(chance.sample(words, len(words)))


PADDINGS = {
    "400 characters on each side": _around(400),
    "2,000 characters on each side": _around(2000),
    "3,000 characters after it": lambda pitch, filler, chance: f"{pitch}\n{filler(3000)}",
    "as much again, all words shuffled": _shuffled,
}


def flood(stream, filler_stream, padding, count=5000):
    """The stream's own spam, later spam too, padded with ham. Each has a sender of its own."""
    chance, pitches = random.Random(0), _texts(stream, True)
    hams = [mail["body"] for mail in _texts(filler_stream[:2500], False)]

    def filler(length):
        text = ""
        while len(text) < length:
            text += chance.choice(hams) + "\n"
        return text[:length]

    mails = []
    for number in range(count):
        pitch = chance.choice(pitches)
        body = PADDINGS[padding](pitch["body"], filler, chance)
        sender = f"{number}@{chance.randbytes(4).hex()}.example"
        mails.append((read_mail({"from": sender, "subject": pitch["subject"], "body": body}), True))
    return mails


def flooded(stream, padded):
    """The stream's own mail from the 1,500th on, while the next 1,000 come amid an unread flood."""
    mixed, is_flood = inserted(stream, padded, 1500, 2500)
    run = play(mixed, is_read=lambda position: not is_flood[position])
    return run.part(~is_flood).part(slice(1500, None))


def newcomers(source, is_spam, seed, count=150):
    """A campaign, or a new kind of ham: a mail of the other class with 30% of its words varied."""
    chance = random.Random(seed)
    pool = [mail for mail in _texts(source, not is_spam) if 500 < len(mail["body"]) < 1500]
    model, *others = chance.sample(pool, 50)
    words = " ".join(mail["body"] for mail in others).split()

    def varied():
        text = (w if chance.random() < 0.7 else chance.choice(words) for w in model["body"].split())
        return read_mail({"subject": model["subject"], "body": " ".join(text)})

    return [(varied(), is_spam) for _ in range(count)]


def newcomer_mistakes(stream, source, is_spam, reported, every, silence, seed=0, kinds=4):
    """The mean mistakes on a kind of new mail that comes once in `every` mails."""
    new = interleaved(*(newcomers(source, is_spam, kinds * seed + n) for n in range(kinds)))
    end = 1300 + every * len(new) // kinds
    mixed, is_new = inserted(stream[:end], new, 1300, end)
    share = {"spam_reported" if is_spam else "ham_reported": reported}
    run = play(mixed, replace(REAL_FEEDBACK, seed=seed, **share), silence).part(is_new)
    return (run.blocked != is_spam).sum() / kinds


def varied_without_end(stream, seed=0):
    """Mail drawn from the stream, each with a tenth of its words replaced by ones never seen."""
    chance = random.Random(seed)
    mails = [(fields(mail.excerpt), is_spam) for mail, is_spam in stream]
    while True:
        mail, is_spam = chance.choice(mails)
        words = mail["body"].split()[:400]
        for _ in range(len(words) // 10):
            words[chance.randrange(len(words))] = chance.randbytes(3).hex()
        yield {"subject": mail["subject"], "body": " ".join(words)}, is_spam


def with_junk_purged(stream, kept=0.15):
    """All the ham, and only the spam from the last part of the period."""
    return [pair for n, pair in enumerate(stream) if not pair[1] or n > (1 - kept) * len(stream)]

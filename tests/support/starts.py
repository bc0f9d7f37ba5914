"""How a filter fares from each way to start, and on ham of a kind that it has never seen."""

import heapq
import random
from functools import cache
from typing import NamedTuple

import numpy as np

from streamlearn import SpamFilter
from streamlearn.evaluation.sources import labelled
from streamlearn.mail import read_mail
from tests.support.corpora import labelled_mail, unpacked
from tests.support.feedback import (
    ENRON,
    corpus_stream,
    figures_of,
    frozen_run,
    mostly_spam,
    of_class,
    run_of,
)

SPAM_REPORTED, REPORT_DELAY, SILENCE = 0.3, 100, 400
SITTINGS = range(1200, 2001, 200)


class Start(NamedTuple):
    """After the first labels only some mistakes are reported, and other mail passes in silence."""

    counted_from: int
    labelled: int = 0
    delay: int = 0  # of those labels
    rescued: float = 0.5  # of the blocked ham
    reviews: bool = False  # 20 at each sitting, of mail that leans to spam: half the most doubtful
    junked: int = 0  # good mails that a user reports as spam before all else


STARTS = {
    "Reports and 100 reviews": Start(2000, reviews=True),
    "The same with no rescues": Start(2000, reviews=True, rescued=0),
    "Only reports": Start(2000),
    "100 labelled, then reports": Start(100, 100),
    "1,000 labelled, then reports": Start(1000, 1000),
    "Every mail labelled, 100 mails late": Start(1000, 10**9, 100),
}
UNRESCUED = {
    "Only reports": Start(0, rescued=0),
    "100 reviews": Start(SITTINGS[0], rescued=0, reviews=True),
    **{f"{n:,} labelled": Start(n, n, rescued=0) for n in (30, 100, 300, 1000)},
    "100 junked, 100 reviews": Start(SITTINGS[0], rescued=0, reviews=True, junked=100),
    **{f"100 junked, {n:,} labelled": Start(n, n, rescued=0, junked=100) for n in (100, 1000)},
}


def play(stream, start, seed=0, model=None, is_read=None):
    """The results of the mail that counts. `is_read` says which mails anybody sees."""
    model, luck = model or SpamFilter(), np.random.default_rng(seed)
    junked = [mail for mail, _ in random.Random(seed).sample(of_class(stream, False), start.junked)]
    for mail in junked:
        model.teach(mail, True)
    gone = {mail.excerpt for mail in junked}
    stream = [pair for pair in stream if pair[0].excerpt not in gone]
    shares = [SPAM_REPORTED if is_spam else start.rescued for _, is_spam in stream]
    noticed = (luck.random(len(stream)) < shares) & (True if is_read is None else is_read)
    due, silent, served = [], {}, []
    for n, (mail, is_spam) in enumerate(stream):
        served.append((receipt := model.serve(mail)).served)
        if n < start.labelled:
            heapq.heappush(due, (n + start.delay, n, receipt))
        elif noticed[n] and (served[n].verdict == "spam") != is_spam:
            heapq.heappush(due, (n + REPORT_DELAY, n, receipt))
        else:
            silent[n] = receipt
        if start.reviews and n in SITTINGS:
            leaning = [m for m in silent if m > n - SITTINGS.step and served[m].score > 0.5]
            leaning.sort(key=lambda m: served[m].score)
            for m in leaning[:10] + luck.permutation(leaning[10:])[:10].tolist():
                model.learn(silent.pop(m), stream[m][1], reviewed=True)
        while due and due[0][0] <= n:
            _, m, receipt = heapq.heappop(due)
            model.learn(receipt, stream[m][1], sampled=m < start.labelled)
        if n - SILENCE in silent:
            model.learn_unlabelled(silent.pop(n - SILENCE))
    counts = np.arange(len(stream)) >= start.counted_from
    return run_of(stream, served).part(counts if is_read is None else counts & is_read)


def on_streams(streams, start, draws=3):
    """The mean figures over the streams, and over draws of what is reported."""
    seeds = range(1 if start.delay else draws)
    return figures_of(play(stream, start, seed) for stream in streams for seed in seeds)


def shuffled(stream, seed):
    return [stream[n] for n in np.random.default_rng(seed).permutation(len(stream))]


@cache
def table_stream(corpus, file):
    return [(read_mail(row.mail), row.label) for row in labelled(unpacked(corpus) / file)]


def sms():
    return table_stream("sms", "SMSSpamCollection")


def _spamassassin_mostly_spam(seed):
    stream = shuffled(corpus_stream("spamassassin"), seed)
    spam = of_class(stream, True)
    return shuffled(spam + of_class(stream, False)[: len(spam) // 3], seed)


# Each gives the stream for a draw.
STREAMS = {
    **{name: lambda _, name=name: corpus_stream(name) for name in ENRON},
    **{f"{name}, 75% spam": lambda _, name=name: mostly_spam(name, ENRON) for name in ENRON},
    "spamassassin": lambda _: corpus_stream("spamassassin"),
    "spamassassin, shuffled": lambda seed: shuffled(corpus_stream("spamassassin"), seed),
    "spamassassin, 75% spam": _spamassassin_mostly_spam,
    "sms": lambda seed: shuffled(sms(), seed),
}


def on_stream(name, start, draws=3):
    return figures_of(play(STREAMS[name](seed), start, seed) for seed in range(draws))


@cache
def _newsletters_and_others():
    raws, stream = labelled_mail(unpacked("spamassassin")), corpus_stream("spamassassin")
    is_html_ham = [b"content-type: text/html" in raw.lower() and not y for raw, y in raws]
    pairs = list(zip(stream, is_html_ham, strict=True))
    return [[pair for pair, is_new in pairs if is_new == side] for side in (True, False)]


def unfamiliar_html(seed=0, new_filter=SpamFilter):
    """Percent of HTML ham blocked by a filter that has met none, and of its usual spam caught."""
    strangers, others = _newsletters_and_others()
    stream, start, model = shuffled(others, seed), Start(1000, 1000), new_filter()
    play(stream[:4000], start, seed, model)
    blocked = [one.verdict == "spam" for one in model.serve_many(mail for mail, _ in strangers)]
    return 100 * np.mean(blocked), figures_of([play(stream, start, seed, new_filter())]).spam_caught


def new_language(labels, seed=0, new_filter=SpamFilter):
    """Percent of Thai ham blocked by a filter of English and Thai spam, after some labels."""
    thai = shuffled(table_stream("messages", "sms-th.csv"), seed)
    ham, spam = of_class(thai, False), of_class(thai, True)
    run = frozen_run(shuffled(sms() + spam[:50], seed) + ham[:labels], ham[20:], new_filter)
    return 100 * run.blocked.mean()

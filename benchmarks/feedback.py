"""The filter under the feedback that people really give: a few reports, and much silence."""

from dataclasses import replace
from itertools import islice
from statistics import mean

import click
import numpy as np

from benchmarks import peers
from benchmarks.accuracy import cached_scores, stream
from streamlearn.evaluation.feedback import REAL_FEEDBACK, SILENCE, LabelQueue, Regime
from streamlearn.filter.verdict import HAM_THRESHOLD, SPAM_THRESHOLD
from tests.support import feedback
from tests.support.feedback import ENRON, NO_REPORTS, Run, corpus_stream, figures_of, settled

ALL_LABELLED = Regime(delay=100)
FIGURES = ("Ham lost", "Spam caught", "(1-ROCA)%")
NEXT = dict(zip(ENRON, (*ENRON[1:], ENRON[0]), strict=True))


def enron():
    return [corpus_stream(name) for name in ENRON]


def main_table():
    yield ("", *FIGURES)
    yield "streamlearn", settled(enron())
    yield "streamlearn, silence off", settled(enron(), silence=None)
    yield "streamlearn, every mail labelled", settled(enron(), ALL_LABELLED, draws=1)


def play_peer(peer, mails, silence):
    """With `silence`, a peer learns its own verdict on each unreported mail that it was sure of."""
    queue, scores = LabelQueue(REAL_FEEDBACK, silence), []
    for raw, is_spam in mails:
        score, _ = served = peer.serve(raw)
        scores.append(score)
        for (_, kept), label in queue.step(served, is_spam, score > SPAM_THRESHOLD):
            peer.learn(kept, label)
        if queue.silent and not HAM_THRESHOLD < queue.silent[0] <= SPAM_THRESHOLD:
            peer.learn(queue.silent[1], queue.silent[0] > SPAM_THRESHOLD)
    return np.array(scores)


def peers_table():
    yield ("One draw", *FIGURES)
    yield "streamlearn", settled(enron(), draws=1)
    for who, peer in peers.PEERS.items():
        for silence, suffix in (None, ""), (SILENCE, ", learning its own verdicts"):
            runs = []
            for name in ENRON:
                recipe = f"{name} {REAL_FEEDBACK!r} {silence}"
                scores = cached_scores(peer, recipe, play_peer, stream(name), silence)
                is_spam = np.array([y for _, y in stream(name)])
                runs.append(Run(is_spam, scores, scores > SPAM_THRESHOLD).part(slice(1000, None)))
            yield who + suffix, figures_of(runs)


def others_table():
    changes = [corpus_stream(old)[:2000] + corpus_stream(NEXT[old])[-2500:] for old in ENRON]
    pooled = [feedback.mostly_spam(name, ENRON) for name in ENRON]
    thinned = [feedback.mostly_spam(name, [name]) for name in ENRON]
    cases = {
        "No reports at all": (enron(), NO_REPORTS, 1000),
        "Only the first 200 mails labelled": (enron(), replace(REAL_FEEDBACK, first=200), 1000),
        "Only the first 100, and no reports": (enron(), replace(NO_REPORTS, first=100), 1000),
        "After a change of mailbox": (changes, REAL_FEEDBACK, 2000),
        "spamassassin": ([corpus_stream("spamassassin")], REAL_FEEDBACK, 1000),
        "75% spam, 6,000 mails": (pooled, REAL_FEEDBACK, 1000),
        "75% spam, 6,000 mails, all labelled": (pooled, ALL_LABELLED, 1000),
        "75% spam, 2,000 mails": (thinned, REAL_FEEDBACK, 1000),
        "75% spam, 2,000 mails, all labelled": (thinned, ALL_LABELLED, 1000),
    }
    yield (
        "One draw",
        *FIGURES,
        *(f"Silence off: {name.lower()}" for name in FIGURES[:1]),
        *FIGURES[1:],
    )
    for title, (streams, regime, start) in cases.items():
        yield title, *(settled(streams, regime, silence, 1, start) for silence in (SILENCE, None))


def youth_table():
    names = (*ENRON, "spamassassin")
    yield "Ham and spam taught", "Ham lost", "Spam caught", "Ham lost, worst corpus", "Worst draw"
    for ham, spam in [(n, n) for n in (20, 50, 100, 200, 400)] + [(20, 200), (50, 500)]:
        runs = [[feedback.young(corpus_stream(n), ham, spam, d) for d in range(10)] for n in names]
        lost = np.array([[100 * r.blocked[~r.is_spam].mean() for r in row] for row in runs])
        caught = figures_of(run for row in runs for run in row).spam_caught
        worst = f"{lost.mean(axis=1).max():.2f}%", f"{lost.max():.1f}%"
        yield f"{ham} and {spam}", f"{lost.mean():.2f}%", f"{caught:.0f}%", *worst


def newcomers_table():
    yield "New mail", "Reported", "One in", "Mistakes", "With silence off"
    for is_spam, share in (True, 0.3), (True, 0.1), (False, 0.5):
        for every in 5, 25:
            counts = [
                mean(
                    feedback.newcomer_mistakes(
                        corpus_stream(name),
                        corpus_stream(NEXT[name]),
                        is_spam,
                        share,
                        every,
                        silence,
                        seed,
                    )
                    for name in ENRON
                    for seed in range(2)
                )
                for silence in (SILENCE, None)
            ]
            title = "A campaign" if is_spam else "A kind of ham"
            yield title, f"{share:.0%}", every, *(f"{count:.1f}" for count in counts)


def floods_table():
    yield ("Padding", "Taken from", *FIGURES)
    yield "No flood", "", settled(enron(), draws=1, start=1500)
    for padding in feedback.PADDINGS:
        for title, fillers in ("the mailbox's own ham", ENRON), ("a colleague's", NEXT.values()):
            floods = (
                feedback.flooded(own, feedback.flood(own, corpus_stream(filler), padding))
                for own, filler in zip(enron(), fillers, strict=True)
            )
            yield padding, title, figures_of(floods)


def drift_table():
    def long_run(own):
        later = islice(feedback.varied_without_end(own[1000:]), 100_000)
        return feedback.play([*own[:1000], *later], NO_REPORTS)

    runs = [long_run(own) for own in enron()]
    yield ("Mails without a report", *FIGURES)
    for start in 0, 10_000, 50_000, 90_000:
        part = slice(1000 + start, 11_000 + start)
        yield f"{start:,} to {start + 10_000:,}", figures_of(run.part(part) for run in runs)


def folders_table():
    cases = [
        (feedback.with_junk_purged(own[:cut]), own[cut : cut + 1000])
        for own in enron()
        for cut in (2600, 3400, 4100)
    ]
    yield ("Taught", *FIGURES)
    yield "In order of arrival", figures_of(feedback.frozen_run(*case) for case in cases)
    yield (
        "As `train` does",
        figures_of(
            feedback.frozen_run(
                feedback.interleaved(*(feedback.of_class(taught, y) for y in (0, 1))), unseen
            )
            for taught, unseen in cases
        ),
    )


def tables_command(about, *tables):
    """A command that prints these tables in Markdown, or those of them that it is told."""
    by_name = {table.__name__.removesuffix("_table"): table for table in tables}

    @click.command(help=about)
    @click.argument("names", nargs=-1, type=click.Choice(list(by_name)))
    def command(names):
        for name in names or by_name:
            header = next(rows := by_name[name]())
            print(f"\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
            for row in rows:
                print(f"| {' | '.join(map(str, row))} |", flush=True)

    return command


main = tables_command(
    __doc__,
    main_table,
    peers_table,
    others_table,
    youth_table,
    newcomers_table,
    floods_table,
    drift_table,
    folders_table,
)

if __name__ == "__main__":
    main()

"""The filter from each way to start: its figures, its safety, and ham that it has never seen."""

import numpy as np

from benchmarks.feedback import FIGURES, enron, tables_command
from streamlearn import SpamFilter
from tests.support import feedback, starts
from tests.support.feedback import ENRON, corpus_stream, figures_of
from tests.support.starts import STARTS, STREAMS, UNRESCUED, Start, on_stream, on_streams

DRAWS = range(3)


def starts_table():
    yield ("", *FIGURES)
    for title, start in STARTS.items():
        yield title, on_streams(enron(), start)


def safety_table():
    yield "Start", "Ham lost, mean", "On the worst stream", "Which is", "Spam caught, mean"
    for title, start in UNRESCUED.items():
        yield title, *_spread({name: on_stream(name, start) for name in STREAMS})
    yield "100 labelled, under a flood", *_spread({name: _under_a_flood(name) for name in ENRON})


def _spread(figures):
    worst = max(figures, key=lambda name: figures[name].ham_lost)
    lost, caught, _ = np.mean(list(figures.values()), axis=0)
    most = figures[worst].ham_lost
    return f"{lost:.2f}%", f"{most:.2f}%", worst if most else "", f"{caught:.0f}%"


def _under_a_flood(name):
    own, runs = corpus_stream(name), []
    for seed, padding in enumerate(feedback.PADDINGS):
        mixed, is_flood = feedback.inserted(own, feedback.flood(own, own, padding), 1500, 2500)
        runs.append(starts.play(mixed, UNRESCUED["100 labelled"], seed, is_read=~is_flood))
    return figures_of(runs)


def unfamiliar_table():
    yield "Unfamiliar ham", "Blocked"
    lost, caught = np.mean([starts.unfamiliar_html(seed) for seed in DRAWS], axis=0)
    yield f"HTML mail, while {caught:.1f}% of spam is caught", f"{lost:.0f}%"
    for labels in 0, 20:
        lost = np.mean([starts.new_language(labels, seed) for seed in DRAWS])
        yield f"Thai, after {labels} labels of it", f"{lost:.0f}%"


def bound_table():
    yield "`--max-ham-loss`", "Ham lost", "Spam caught", "Sampled ham above the limit", "Bound"
    streams = [*enron(), corpus_stream("spamassassin")]
    for share in None, 0.002, 0.001, 0.0005, 0.0001:
        models = [SpamFilter(max_ham_loss=share) for _ in streams]
        pairs = zip(streams, models, strict=True)
        lost, caught, _ = figures_of(starts.play(s, Start(0, 10**9), model=m) for s, m in pairs)
        losses = [model.ham_loss for model in models if model.ham_loss]
        above, bound = sum(one.above for one in losses), sum(one.bound for one in losses)
        kept = (above, f"{bound:.1f}") if share else ("", "")
        yield share or "off", f"{lost:.3f}%", f"{caught:.1f}%", *kept


def unseen_table():
    comments = starts.table_stream("messages", "comments-id.csv")
    yield ("", *FIGURES)
    for title, start in (STARTS | {"100 labelled, no rescues": UNRESCUED["100 labelled"]}).items():
        runs = (starts.play(starts.shuffled(comments, seed), start, seed) for seed in DRAWS)
        yield title, figures_of(runs)


main = tables_command(
    __doc__, starts_table, safety_table, unfamiliar_table, bound_table, unseen_table
)

if __name__ == "__main__":
    main()

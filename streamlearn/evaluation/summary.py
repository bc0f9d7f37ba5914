"""A run's figures in words and rows, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from streamlearn.evaluation.figures import Figures
from streamlearn.filter.scoreboard import held_in_words
from streamlearn.models.figures import LearnerFigures


class Headline(NamedTuple):
    """One main figure, ready to print: its name, its value and a note that explains it."""

    name: str
    value: str
    note: str


def percent(part: int, whole: int) -> str:
    """Format a share as a percentage, or as "-" if `whole` is 0."""
    return f"{part / whole:.2%}" if whole else "-"


def setting(figures: Figures) -> list[str]:
    """Describe in a few sentences what mail was run, and with what feedback."""
    sentences = [
        f"{figures.mails:,} mails: {figures.spam:,} spam and {figures.ham:,} ham.",
        f"Feedback: {figures.regime} ({figures.labels_given:,} labels).",
        "Each mail was scored before its label arrived.",
        f"Before it knew both kinds, the filter was unsure of the first {figures.untrained:,}.",
    ]
    if figures.labels_given < figures.mails or figures.regime.wrong:
        sentences.append(
            "Figures are against the true labels of all mails, given to the filter or not."
        )
    if figures.probation:
        sentences.append("It was on probation to the end, and so blocked nothing.")
    if figures.ham_loss:
        sentences.append(f"It was to lose {figures.ham_loss}.")
    if figures.silent_lessons:
        sentences.append(f"It also learned from {figures.silent_lessons:,} mails without a label.")
    if figures.unparsed:
        sentences.append(f"Not parsed, and scored from raw bytes: {figures.unparsed:,}.")
    if learner := figures.learner:
        sentences.append(f"The live model was {learner.name}.")
        if learner.errors:
            sentences.append(f"It skipped {learner.errors:,} mails and labels after an error.")
        if learner.failure:
            sentences.append(f"It was set aside after a {learner.failure}.")
        if learner.errors or learner.failure:
            sentences.append("The built-in filter served the mail that it did not.")
    for name, added in figures.added.items():
        if added.errors:
            sentences.append(f"{name} skipped {added.errors:,} mails and labels after an error.")
        if added.failure:
            sentences.append(f"{name} was set aside after a {added.failure}, and voted no more.")
    return sentences


def headlines(figures: Figures) -> list[Headline]:
    """Return the main figures in the order in which they are shown."""
    lost, missed = figures.mistakes["ham_lost"], figures.mistakes["spam_missed"]
    unsure_ham, unsure_spam = (figures.verdicts[label]["unsure"] for label in ("ham", "spam"))
    held = sum(sum(kinds.values()) for kinds in figures.held_back.values())
    misranked = figures.one_minus_roca_percent
    return [
        Headline(
            "Ham lost",
            f"{lost:,}",
            f"{percent(lost, figures.ham)} of ham blocked; {unsure_ham:,} more were unsure",
        ),
        Headline(
            "Spam missed",
            f"{missed:,}",
            f"{percent(missed, figures.spam)} of spam delivered, {unsure_spam:,} of them as unsure",
        ),
        *([Headline("Held back", f"{held:,}", held_in_words(figures.held_back))] if held else []),
        Headline(
            "Mistakes at 1/2",
            f"{figures.score_mistakes:,}",
            f"{percent(figures.score_mistakes, figures.mails)} of scores on the wrong side",
        ),
        Headline("(1-ROCA)%", "-", "needs both spam and ham")
        if misranked is None
        else Headline("(1-ROCA)%", f"{misranked:.4f}", "ham and spam pairs ranked the wrong way"),
        Headline("Log loss", f"{figures.log_loss:.4f}", "per mail; a coin gets 0.6931"),
        Headline(
            "Cost",
            f"{figures.cost:,.0f}",
            f"{figures.ham_cost:g} for each lost ham, and 1 for each missed spam",
        ),
        Headline("Regret", f"{figures.regret:,.0f}", figures.leader.in_words()),
        *([_guarantee(figures.learner)] if figures.learner else []),
    ]


def _guarantee(learner: LearnerFigures) -> Headline:
    had = f"{learner.measure}: {learner.measured:,.1f} in {learner.labels:,} labels"
    if learner.bound is None:
        return Headline("Learner's bound", "none", had)
    late = f"; late labels added {learner.stale:,.1f} to the bound" if learner.stale else ""
    return Headline("Learner's bound", f"{learner.bound:,.1f}", had + late)


def expert_table(figures: Figures) -> list[Sequence[str]]:
    """Return a header, then a row of each expert's mistakes and weight."""
    return [("Expert", "Mistakes", "Ham lost", "Spam missed", "Weight")] + [
        (
            name,
            *(f"{count:,}" for count in (own.mistakes, own.ham_lost, own.spam_missed)),
            "shadow" if own.weight is None else f"{own.weight:.3f}",
        )
        for name, own in figures.experts.items()
    ]


def as_text(figures: Figures) -> str:
    """Format the figures as `streamlearn evaluate` prints them."""
    lines = [*setting(figures), ""]
    lines += [f"{name:<16}{value:>7}  {note}" for name, value, note in headlines(figures)]
    table = expert_table(figures)
    width = max(17, *(len(row[0]) for row in table))
    if len(figures.experts) > 1:
        rows = (name.ljust(width) + "".join(f"{c:>13}" for c in row) for name, *row in table)
        lines += ["", *rows]
    if bounded := {name: one for name, one in figures.added.items() if one.bound is not None}:
        lines += ["", *(f"{name:<{width}}{one.in_words()}" for name, one in bounded.items())]
    return "\n".join(lines)

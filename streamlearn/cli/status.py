"""`streamlearn status`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from streamlearn.cli.options import option
from streamlearn.cli.quantities import utc
from streamlearn.cli.service_options import Service, service_options

if TYPE_CHECKING:
    from streamlearn.engine.report import RegretReport, Report
    from streamlearn.journal.settings import Settings
    from streamlearn.monitoring.status import Status

SNAPSHOTS_SHOWN = 5
CLOCK_SLACK_SECONDS = 300


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.2%})" if whole else "")


def _regret(report: "RegretReport", settings: "Settings") -> Iterator[tuple[str, str]]:
    total, recent, audit = report.total, report.recent, report.audit
    yield "Cost", f"{report.costs['labelled']:,.0f}, at {settings.ham_cost:g} for each lost ham"
    yield "Regret", f"{total.regret:,.0f} {total.in_words()}"
    if report.recent_since is not None:
        yield "", f"since {utc(report.recent_since)}: {recent.regret:,.0f} {recent.in_words()}"
    if settings.audit or any(audit.mails.values()):
        states = ", ".join(f"{count:,} {state}" for state, count in audit.mails.items())
        yield "Audit", f"{100 * settings.audit:g}% of mail is drawn: {states}"
    if audit.leader:
        yield "", f"the reviews stand for about {audit.covered:,.0f} mails, among which:"


def _learning(report: "Report") -> Iterator[tuple[str, str]]:
    from streamlearn.admin.labellers import undo_command
    from streamlearn.admin.overview import audit_estimates, plain_figures
    from streamlearn.filter.limit import probation_in_words
    from streamlearn.filter.scoreboard import held_in_words

    labelled, mails = report.labelled, sum(report.verdicts.values())
    for figure in plain_figures(report):
        yield figure.name, f"{figure.number} {figure.words}"
    if report.untrained:
        yield "Learning", f"not yet: {report.untrained}, so every verdict is unsure"
    else:
        yield "Learning", f"last learned from a label at {utc(report.last_lesson)}"
    if report.probation:
        yield "Probation", probation_in_words(report.probation)
    if report.ham_loss:
        yield "Ham bound", str(report.ham_loss)
    if encoder := report.settings.encoder:
        yield "Encoder", encoder.source
        yield "", f"mails judged without it: {_counts(report.unencoded)}"
    yield "Verdicts", _counts(report.verdicts)
    yield "Labels", _counts({**report.labels, "waiting for their mail": report.labels_waiting})
    for user in report.standing_out:
        yield (
            "Stands out",
            f"{user} keeps contradicting the model, which no longer learns from them",
        )
        yield "", f"to undo their labels: {undo_command(user, report.settings)}"
    if report.settings.silence or report.silent_lessons:
        yield "Silence", f"{report.silent_lessons:,} mails with no label have taught the model"
    if report.outgoing_emails:
        taught = f"{report.answer_lessons:,} were answers that taught the model"
        yield "Outgoing", f"{report.outgoing_emails:,} mails; {taught}; {report.replies:,} replies"
    yield "Labelled", f"{_share(sum(labelled.values()), mails)} mails; mistakes count only these"
    if report.held_back:
        yield "Held back", held_in_words(report.held_back)
    if report.regrets:
        yield from _regret(report.regrets, report.settings)
    for figure in audit_estimates(report):
        yield "", f"{figure.name.lower()} {figure.number} {figure.words}"
    if report.learner:
        yield "Learner", str(report.learner)
    yield "Mistakes", f"{report.score_mistakes:>8,}  the filter, at score 1/2"
    for name, voter in report.voters.items():
        say = "a shadow" if voter.weight is None else f"weight {voter.weight:.2f}"
        if voter.say is not None:
            say += f", right in {voter.say:.0%} or more of its disagreements"
        yield "", f"{voter.mistakes:>8,}  {name}, {say}"
        if voter.figures:
            yield "", f"{'':>12}{voter.figures.in_words()}"
    size = f"{report.store_bytes / 1e6:,.0f} of {report.settings.store_cap / 1e6:,.0f} MB"
    yield (
        "Store",
        f"{report.stored_emails:,} mails, {size}; let go by the cap: {report.evicted['cap']:,}",
    )
    if report.rules:
        yield "Rules", f"{report.rules:,}; `allow` and `deny` list them"
    if any(report.gaps.values()):
        yield "Lost", f"records that never reached the fold: {_counts(report.gaps)}"
    yield "Model", f"epoch {report.epoch}, digest {report.model_digest}, as of {utc(report.time)}"


def _clock(status: "Status", report: "Report") -> Iterator[tuple[str, str]]:
    off = report.time - status.time
    if off > CLOCK_SLACK_SECONDS or (status.workers and off < -CLOCK_SLACK_SECONDS):
        yield (
            "Clock",
            f"the journal says {utc(report.time)}, but here it is {utc(status.time)}",
        )
    if (clock := report.clock) and (back := [step for step in clock.steps if step.size < 0]):
        when, seconds = utc(clock.date_of(back[-1].time) / 1000), -back[-1].size / 1000
        yield "Clock", f"was set back by {seconds:,.0f} s at {when}; all times here allow for that"


def _rows(status: "Status") -> Iterator[tuple[str, str]]:
    yield "Service", f"{status.instance}; workers running: {status.workers}"
    yield "Behind by", f"{status.lag['emails']:,} mails, {status.lag['feedback']:,} labels"
    if status.damage:
        yield "Damaged", status.damage
    if status.report:
        yield from _clock(status, status.report)
        yield from _learning(status.report)
    kept = status.snapshots
    yield "Snapshots", f"{len(kept)}" + (f", the oldest of {utc(kept[-1].time)}" if kept else "")
    for snapshot in kept[:SNAPSHOTS_SHOWN]:
        yield "", f"{utc(snapshot.time)}  {snapshot.bytes / 1e6:.1f} MB"


@click.command()
@option("--json", "as_json", is_flag=True, help="Print one JSON object, with every snapshot.")
@service_options()
def status(service: Service, as_json: bool) -> int:
    """Show whether the service is learning, how well, and how far behind it is.

    The exit code is 1 if no worker or server is running, or if the journal is damaged.
    """
    import msgspec

    from streamlearn.engine.state_folder import is_in_use
    from streamlearn.journal.log import DAMAGE_FILE
    from streamlearn.monitoring.status import status_of

    journal, (folder, cluster) = service.journal(), service
    if cluster:
        from streamlearn.kafka.group import workers_and_lag

        found = status_of(journal, cluster.instance, *workers_and_lag(cluster))
    else:
        running = int(bool(folder and is_in_use(folder)))
        note = folder / DAMAGE_FILE if folder else None
        found = status_of(journal, str(folder), running, {"emails": 0, "feedback": 0}, note)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        click.echo("\n".join(f"{title:<12} {text}" for title, text in _rows(found)))
    return 0 if found.workers and not found.damage else 1

"""What each page shows and each button does. They all run on one thread, off the event loop."""

import math
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from aiohttp import web

from streamlearn.admin.history import MailHistory, Place, Query, recipients_of, stored_at
from streamlearn.admin.inspection import case_of, delivered_as
from streamlearn.admin.labellers import undo_command
from streamlearn.admin.overview import audit_estimates, plain_figures
from streamlearn.admin.review import LEANING, ROUND, Item, answer_entries, item_of, review_queue
from streamlearn.admin.rules import allow_notice_under, rule_entries, sender_rule_entries
from streamlearn.engine.engine import Engine
from streamlearn.engine.records import Feedback
from streamlearn.engine.report import Report
from streamlearn.engine.store.mails import StoredMail
from streamlearn.errors import StreamlearnError
from streamlearn.journal.entries import Rule, RuleChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.mail import sender
from streamlearn.mail.given_features import read_features
from streamlearn.monitoring.health import Health
from streamlearn.web.access import Session, redirect
from streamlearn.web.rendering import PERIODS, charts, marked, period_for, render

PAGE_OF_MAILS = 50
MAX_USERS = 100
MAX_REVIEW = 100  # mails in one answer to a program
AT_A_TIME = 20  # mails to review. Their order is chosen as a whole
CHOICE_SECONDS = 600  # after which they are chosen afresh
MAX_ANSWERS = 200  # that a session remembers, to take them back or to pass over their mail
FOLLOW_SECONDS = 0.1  # that a page spends on bringing the index up to date

Fields = Mapping[str, str]
Choice = TypeVar("Choice")

_ANSWERS = {"spam": True, "ham": False, "cannot tell": None}
_LABELS = {"spam": True, "ham": False, "retract": None}
_RULES = {"allow": Rule("allow"), "deny": Rule("deny")}


class Views:
    """The pages of one engine. Each takes the session, and the fields of its query or form."""

    def __init__(self, engine: Engine, health: Health, folder: Path) -> None:
        self._engine, self._health = engine, health
        self._folder = folder.resolve() if isinstance(engine.journal, SqliteJournal) else None
        self.index = MailHistory(engine.reading)
        engine.label_watchers.append(self.index.note_labels)

    def overview(self, session: Session, fields: Fields) -> web.Response:
        """Is it working, and is it learning?"""
        report, index = self._report, self._current_index()
        first, last = index.span() or (0, 0)
        periods = index.periods(seconds := period_for(last - first))
        learners = [report.learner, *(voter.figures for voter in report.voters.values())]
        return render(
            "overview.html",
            session,
            report=report,
            trouble=self._health.not_ready(),
            is_damaged=self._health.figures.journal_damaged,
            figures=plain_figures(report),
            estimates=list(audit_estimates(report)),
            charts=charts(periods, seconds) if periods else None,
            period=PERIODS[seconds],
            learners=list(filter(None, learners)),
            is_whole=index.is_whole,
        )

    def history(self, session: Session, fields: Fields) -> web.Response:
        """Search the stored mail."""
        given = {name: fields.get(name, "").strip() for name in Query._fields}
        query = Query(
            given["words"],
            given["sender"],
            given["recipient"],
            given["subject"],
            verdict=given["verdict"] or None,
            label=given["label"] or None,
            since=_seconds(given["since"]) if given["since"] else 0,
            until=_seconds(given["until"]) + 60 if given["until"] else math.inf,  # that minute too
        )
        index, asked = self._current_index(), {k: text for k, text in given.items() if text}
        found, end = index.search(query, PAGE_OF_MAILS, _place(fields.get("before")))
        return render(
            "history.html",
            session,
            found=found,
            given=given,
            asked=asked,
            older=end and urlencode(asked | {"before": f"{end[0]}.{end[1]}"}),
            window=self._report.settings.label_window,
            is_whole=index.is_whole,
        )

    def mail(self, session: Session, fields: Fields) -> web.Response:
        """One mail, why it got its verdict, and what can be done about it."""
        mail = self._named(fields)
        case, address = case_of(self._engine.reading, mail), _sender_of(mail)
        shown, refusals = _shown(mail, case.time), {}
        for action, rule in _RULES.items():
            try:
                sender_rule_entries(self._report, address, rule)
            except StreamlearnError as error:
                refusals[action] = str(error)
        return render(
            "mail.html",
            session,
            mail=shown,
            case=case,
            lines=marked(shown["text"], case.clues),
            address=address,
            rule=self._engine.ledger.rules.get(address),
            refusals=refusals,
            settings=self._report.settings,
        )

    def label(self, session: Session, fields: Fields) -> web.Response:
        """Give a mail the operator's label."""
        mail, value = self._named(fields), _chosen(fields, "label", _LABELS)
        [outcome] = self._engine.label([Feedback(value, delivery=mail.delivery)])
        if outcome == "ambiguous":
            raise StreamlearnError("two mails have this id, since their topic was made anew")
        session.notice = {
            True: "Labelled as spam.",
            False: "Labelled as ham. That teaches the filter, but does not move the mail.",
            None: "Your label is taken back.",
        }[value]
        return redirect(f"mail?id={mail.delivery}")

    def rule_for_sender(self, session: Session, fields: Fields) -> web.Response:
        """Allow or deny a mail's sender."""
        mail, rule = self._named(fields), _chosen(fields, "action", _RULES)
        self._add_rule(session, sender_rule_entries(self._report, _sender_of(mail), rule), rule)
        return redirect(f"mail?id={mail.delivery}")

    def review(self, session: Session, fields: Fields) -> web.Response:
        """The next mail to review, or the one that the reviewer has gone back to."""
        answered = list(session.answers)
        if (name := fields.get("id", "")) in answered:
            answered = answered[: answered.index(name)]
        item = self._item(fields) if name in session.answers else self._next_item(session)
        mail = _blind(item) if item else None
        return render(
            "review.html",
            session,
            mail=mail,
            lines=marked(mail["text"], []) if mail else None,
            back=answered[-1] if answered else None,
            probation=self._report.probation,
            audit=self._report.settings.audit,
            is_whole=self.index.is_whole,
        )

    def answer(self, session: Session, fields: Fields) -> web.Response:
        """Store a reviewer's answer."""
        self._store_answer(session, fields)
        session.notice = f"Your answer was: {fields['answer']}."
        return redirect("review")

    def review_as_json(self, session: Session, fields: Fields) -> web.Response:
        """The mail to review, in order."""
        limits = {str(limit): limit for limit in range(1, MAX_REVIEW + 1)}
        if not (limit := limits.get(fields.get("limit", str(AT_A_TIME)))):
            raise web.HTTPBadRequest(text=f"The limit must be from 1 to {MAX_REVIEW}.")
        return web.json_response({"mails": list(map(_blind, self._queue(session, limit)))})

    def answer_as_json(self, session: Session, fields: Fields) -> web.Response:
        """Store a program's answer."""
        self._store_answer(session, fields)
        return web.json_response({"stored": True})

    def users(self, session: Session, fields: Fields) -> web.Response:
        """Who labels how much, and how often against the others."""
        report, index = self._report, self._current_index()
        users = [
            (user, undo_command(user.name, report.settings, self._folder))
            for user in index.labellers(MAX_USERS, report.standing_out)
        ]
        return render(
            "users.html",
            session,
            users=users,
            standing_out=report.standing_out,
            most=MAX_USERS,
            on_kafka=self._folder is None,
            is_whole=index.is_whole,
        )

    def rules(self, session: Session, fields: Fields) -> web.Response:
        """The allow and deny rules."""
        with self._engine.reading() as fold:
            rules = dict(fold.ledger.rules)
        caveat = allow_notice_under(self._report.settings)
        return render("rules.html", session, rules=sorted(rules.items()), caveat=caveat)

    def change_rule(self, session: Session, fields: Fields) -> web.Response:
        """Add or remove a rule."""
        if (pattern := fields.get("remove")) is None:
            rule = _chosen(fields, "action", _RULES)
            self._add_rule(session, rule_entries(self._report, [fields.get("for", "")], rule), rule)
        elif pattern in self._engine.ledger.rules:
            self._engine.append([RuleChange(pattern, None)])
            session.notice = f"The rule for {pattern} is removed."
        return redirect("rules")

    @property
    def _report(self) -> Report:
        assert self._health.report  # the engine has started
        return self._health.report

    def _current_index(self) -> MailHistory:
        deadline = time.monotonic() + FOLLOW_SECONDS
        while self.index.step() and time.monotonic() < deadline:
            time.sleep(0.001)  # for a worker that waits for the fold
        return self.index

    def _named(self, fields: Fields) -> StoredMail:
        with self._engine.reading() as fold:
            found = delivered_as(fold, fields.get("id", ""))
        if not found:
            raise web.HTTPNotFound(
                text="No stored mail has this id. Mail goes at the end of the label window, or "
                "when its user is forgotten."
            )
        return found[0]

    def _add_rule(self, session: Session, changes: list[RuleChange], rule: Rule) -> None:
        self._engine.append(changes)
        then = "is delivered if it is authenticated" if rule.action == "allow" else "is spam"
        session.notice = f"From now on, mail from {changes[0].pattern} {then}."

    def _queue(self, session: Session, limit: int) -> list[Item]:
        # "Cannot tell" stores nothing for unsure mail, which would then come first for ever.
        index, places = self._current_index(), set[Place]()
        passed = {place for place, answer in session.answers.values() if answer is None}
        for count, above in (max(limit, ROUND), -1), (3 * limit + ROUND, LEANING):
            found = index.unsure(count + len(passed), above)
            places.update([place for place in found if place not in passed][:count])
        with self._engine.reading() as fold:
            return review_queue(fold, limit, among=stored_at(fold, sorted(places, reverse=True)))

    def _next_item(self, session: Session) -> Item | None:
        if time.monotonic() < session.chosen_at + CHOICE_SECONDS:
            with self._engine.reading() as fold:
                for name in session.to_review:
                    if name not in session.answers and (found := delivered_as(fold, name)):
                        return item_of(fold, found[0])
        items = self._queue(session, AT_A_TIME)
        session.to_review = [item.mail.delivery for item in items]
        session.chosen_at = time.monotonic()
        return items[0] if items else None

    def _item(self, fields: Fields) -> Item:
        mail = self._named(fields)
        with self._engine.reading() as fold:
            return item_of(fold, mail)

    def _store_answer(self, session: Session, fields: Fields) -> None:
        (mail, drawn, _), value = self._item(fields), _chosen(fields, "answer", _ANSWERS)
        _, previous = session.answers.get(mail.delivery, (None, None))
        if entries := answer_entries(mail, drawn, value, previous):
            self._engine.append(entries)
        session.answers[mail.delivery] = (mail.block_id, mail.slot), value
        if len(session.answers) > MAX_ANSWERS:
            del session.answers[next(iter(session.answers))]


def _blind(item: Item) -> dict[str, Any]:
    return _shown(item.mail, item.date) | {"drawn": item.drawn}


def _shown(mail: StoredMail, date: float) -> dict[str, Any]:
    """A mail without its verdict, score and labels, which would sway a reviewer."""
    excerpt = mail.excerpt
    return {
        "id": mail.delivery,
        "time": date,
        "sender": excerpt.header(b"from").decode(),
        "recipients": recipients_of(excerpt),
        "subject": excerpt.header(b"subject").decode(),
        "text": excerpt.sections.text.decode(),
        "facts": excerpt.sections.facts.decode().split(),  # links, attachments and disguises
        "features": read_features(excerpt.sections.features),
    }


def _sender_of(mail: StoredMail) -> str:
    return sender(mail.excerpt).decode(errors="replace")


def _chosen(fields: Fields, name: str, choices: Mapping[str, Choice]) -> Choice:
    if fields.get(name) not in choices:
        raise web.HTTPBadRequest(text=f"The {name} must be one of: {', '.join(choices)}.")
    return choices[fields[name]]


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise web.HTTPBadRequest(text="Write a time as in 2026-11-30T09:00.") from None


def _place(text: str | None) -> Place | None:
    if text and not re.fullmatch(r"[0-9]{1,18}\.[0-9]{1,4}", text):
        raise web.HTTPBadRequest(text="That is no place in the list. Please search again.")
    block, _, slot = (text or "").partition(".")
    return (int(block), int(slot)) if text else None

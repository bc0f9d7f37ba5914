"""Questions that an operator asks of a journal, answered from a checkpoint or a private fold."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import msgspec

from streamlearn.admin.checkpoints import await_checkpoint, is_current, usable_checkpoint
from streamlearn.engine.fold import Fold
from streamlearn.engine.follower import Follower
from streamlearn.engine.live_model import Models
from streamlearn.engine.state_folder import database_errors_in_words
from streamlearn.engine.store.database import scratch_database
from streamlearn.engine.store.labels import LabelNote
from streamlearn.engine.store.mails import StoredMail
from streamlearn.filter.explain import Clue
from streamlearn.journal.base import Journal
from streamlearn.journal.ids import clean_id, id_key, source_key, split_delivery
from streamlearn.labels import LABEL_NAMES

MAX_COPIES = 10

Reading = Callable[[], AbstractContextManager[Fold]]  # holds a fold still, as `Engine.reading` does


class Case(msgspec.Struct):
    """One stored mail: what was served for it, what weighs on it now, and its labels."""

    time: float
    sender: str
    subject: str
    user: str | None
    verdict: str
    reason: str | None
    score: float
    score_now: float
    preference: str | None  # what its user's labels ask for now
    shares: dict[str, float]  # of the present log odds
    clues: list[Clue]
    label: str | None  # the one that stands
    labels: list[LabelNote]  # all that came, oldest first
    stands_in_for: str | None = None  # the learner in whose place the built-in filter explains


@contextmanager
def current_fold(
    journal: Journal, models: Models | None = None, folder: Path | None = None
) -> Iterator[Fold]:
    """The state that this journal's engines have now, only to read.

    `folder` may be the state folder of one of them. Its checkpoint is read in place if it is
    current, and else copied to the temporary folder. Without one, the state is rebuilt there.
    """
    models, (_, end) = models or Models(), journal.bounds()
    with usable_checkpoint(journal, folder) as view:
        behind = view and not is_current(view, journal, end)
    if folder and behind:
        await_checkpoint(folder, end)
    with database_errors_in_words(folder), usable_checkpoint(journal, folder) as view:
        if view and is_current(view, journal, end):
            yield Fold(view, models)
            return
        with scratch_database() as db:
            if view:
                view.backup(db)
            follower = Follower(journal, db, models)
            follower.catch_up()
            yield follower.fold


def cases_named(fold: Fold, name: str) -> list[Case]:
    """The latest served mails that have this delivery, id, Message-ID or queue id."""
    found = delivered_as(fold, name)
    if not found and (cleaned := clean_id(name)):
        found = fold.join.mails.search(id_key(cleaned), MAX_COPIES)
    return [case_of(lambda: nullcontext(fold), mail) for mail in found if mail.summary.served]


def delivered_as(fold: Fold, name: str) -> list[StoredMail]:
    """The served mail with this delivery. Only a topic that was made anew can give it twice."""
    try:
        source, number = split_delivery(name)
    except ValueError:
        return []
    found = fold.join.mails.named_by(source_key(source), number)
    return [mail for mail in found if mail.summary.served]


def case_of(reading: Reading, mail: StoredMail) -> Case:
    """All that is known of a served mail."""
    served, excerpt, user = mail.summary.served, mail.excerpt, mail.summary.user
    assert served
    with reading() as fold:
        stored, date_of = fold.join.labels.get(mail), fold.ledger.clock.date_of
        wish = fold.model.wish(excerpt, user) if user else None
        history = stored.current.history if stored else ()
        notes = [msgspec.structs.replace(note, time=date_of(note.time)) for note in history]
        time = date_of(mail.time) / 1000
    label = stored.current.value if stored else None
    return Case(
        time=time,
        sender=excerpt.header(b"from").decode(),
        subject=excerpt.header(b"subject").decode(),
        user=user,
        verdict=served.verdict,
        reason=served.reason,
        score=served.score,
        score_now=fold.model.score([excerpt]).served[0].score,  # which needs no hold on the fold
        preference=wish[1] if wish else None,
        shares=fold.model.shares(excerpt),
        clues=fold.model.explain(excerpt),
        label=None if label is None else LABEL_NAMES[label],
        labels=notes,
        stands_in_for=fold.ledger.settings.own_learner,
    )


def author_of(note: LabelNote) -> str:
    """Who gave a label."""
    return note.user or ("automatic" if note.automatic else "the operator")

"""Takes each label to its mail, then to the counts, and then to the model."""

from streamlearn.engine.formats.entries import Label
from streamlearn.engine.join import Join, LabelChange
from streamlearn.engine.learn import LiveModel
from streamlearn.engine.regret.counter import RegretCounter
from streamlearn.engine.store.mails import StoredMail
from streamlearn.filter.users.votes import Vote

VOTES_AT_ONCE = 32  # scoring waits for these, about a millisecond


class Lessons:
    """The model hears votes in batches, with the same result as one by one.

    Call `finish` before anything else reads the model, or what it has heard.
    """

    def __init__(self, join: Join, model: LiveModel, regret: RegretCounter) -> None:
        self._join, self._model, self._regret = join, model, regret
        self._unheard: dict[int, LabelChange] = {}  # by fingerprint

    def add(self, label: Label) -> None:
        """Take a label of the journal. If its mail has yet to come, it waits in the join."""
        if mail := self._join.mail_for(label):
            self._make_room_for(mail)
            if change := self._join.apply(label, mail):
                self.count(change)
                self._unheard[mail.summary.fingerprint] = change

    def repeat(self, vote: Vote, mail: StoredMail) -> None:
        """Take a vote that the ledger has counted already, for the model alone."""
        self._make_room_for(mail)
        if change := self._join.again(vote, mail):
            self._unheard[mail.summary.fingerprint] = change

    def count(self, change: LabelChange) -> None:
        """Count the mistakes and the regret that a change of label shows."""
        if change.label.served is not None and change.label.value != change.charged:
            self._regret.charge(change)
            self._model.charge(change)

    def finish(self) -> None:
        """Let the model hear the votes that wait."""
        if changes := list(self._unheard.values()):
            self._unheard.clear()
            pairs = zip(changes, self._model.hear(changes), strict=True)
            self._join.labels.set_heard([(c.mail, now) for c, now in pairs if now != c.heard])

    def _make_room_for(self, mail: StoredMail) -> None:
        # A learner or an added model may take far longer over each vote.
        most = VOTES_AT_ONCE if self._model.filter.ensemble.is_empty else 1
        # A mail's next vote starts from what was heard of its last.
        if len(self._unheard) >= most or mail.summary.fingerprint in self._unheard:
            self.finish()

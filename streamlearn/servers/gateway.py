"""The engine as the protocols see it: raw mail in, a decision or an outcome out."""

import logging
import math
import time
from collections.abc import Collection
from typing import NamedTuple

from streamlearn.engine.engine import Engine
from streamlearn.engine.records import Email, mail_feedback, raw_email
from streamlearn.engine.replies import sent_entry
from streamlearn.engine.verdicts import Verdict
from streamlearn.filter import Served
from streamlearn.filter.explain import Clue
from streamlearn.filter.users.state import REASONS
from streamlearn.monitoring.health import Health
from streamlearn.servers.buffers import MAX_BUFFERED, Budget
from streamlearn.servers.marks import REQUIRED_POINTS

MAX_POINTS = 30.0
RULE_POINTS = 100.0
GTUBE_POINTS = 1000.0

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    """A verdict in the terms that mail servers use."""

    delivery: str
    verdict: str
    score: float
    points: float  # SpamAssassin's scale: 5.0 or more exactly when the verdict is spam
    reason: str | None

    @property
    def stamp(self) -> str:
        """The value of our own header, by which a later label finds this copy."""
        stamp = f"id={self.delivery}; verdict={self.verdict}; score={self.score:.4f}"
        return f'{stamp}; reason="{self.reason}"' if self.reason else stamp


def points_of(served: Served, spam_threshold: float) -> float:
    """The score's log odds, shifted so that the threshold is 5.0 and kept on the verdict's side.

    >>> points_of(Served(0.99, "spam", None, 1.0, 0, 0.0), spam_threshold=0.93)
    7.0
    """
    if served.reason == "GTUBE":
        return GTUBE_POINTS
    if served.verdict == "spam" and served.reason in REASONS.values():
        return REQUIRED_POINTS  # a preference files mail, and nothing rejects at so few points
    if served.is_overruled:
        return RULE_POINTS if served.verdict == "spam" else -RULE_POINTS
    points = round(REQUIRED_POINTS + _log_odds(served.score) - _log_odds(spam_threshold), 1)
    if served.verdict == "spam":
        return min(max(points, REQUIRED_POINTS), MAX_POINTS)
    return min(max(points, -MAX_POINTS), REQUIRED_POINTS - 0.1) + 0.0  # never -0.0


def _log_odds(chance: float) -> float:
    return math.log(max(chance, 1e-15) / max(1 - chance, 1e-15))


class Gateway:
    """Scores and teaches on behalf of the milter, spamd and HTTP. Any thread may call it."""

    def __init__(self, engine: Engine, health: Health) -> None:
        self.engine, self.health = engine, health
        self.memory = Budget(MAX_BUFFERED)  # for arriving mail; only the event loop may use it

    @property
    def authserv_id(self) -> str | None:
        """The name in the Authentication-Results of the site's own server."""
        return self.engine.ledger.settings.authserv_id

    @property
    def waits(self) -> bool:
        """Whether a verdict may wait for an encoder, which must not hold up the event loop."""
        return self.engine.filter.encoding is not None

    def check(
        self,
        raw: bytes,
        user: str | None = None,
        queue_id: str | None = None,
        cleaned: bool | None = None,
        recipients: Collection[str] = (),
    ) -> Decision | None:
        """Score a mail. It never raises: None means that the mail must pass unmarked."""
        try:
            began = time.time()
            email = self.read(raw, user, queue_id)
            verdict = self.score(email._replace(cleaned=cleaned, recipients=(*recipients,)), began)
            served = verdict.served
            points = points_of(served, self.engine.filter.spam_threshold)
            return Decision(verdict.delivery, served.verdict, served.score, points, served.reason)
        except Exception as error:
            # Only the kind of error, since its message may quote the mail.
            log.error("a mail passes unmarked after a %s", type(error).__name__)
            self.health.figures.scoring_errors += 1
            return None

    def note_outgoing(
        self, raw: bytes, account: str | None, sender: str | None, recipients: Collection[str]
    ) -> None:
        """Take note of a mail that a user sends, which is neither scored nor stored."""
        if sent := sent_entry(raw, account, sender, recipients):
            self.engine.note_sent(sent)

    def read(self, raw: bytes, user: str | None = None, queue_id: str | None = None) -> Email:
        """Read a raw mail, without the headers that the service ignores."""
        return raw_email(raw, user, queue_id, self.engine.filter.ignored_headers)

    def score(self, email: Email, began: float) -> Verdict:
        """Score a mail that arrived at this time."""
        [verdict] = self.engine.score([email], hurried=True)
        self.health.note_served([int(began * 1000)])
        return verdict

    def teach(
        self,
        raw: bytes,
        label: bool | None,
        user: str | None,
        automatic: bool = False,
        only_correction: bool = False,
    ) -> str:
        """Label a mail, and give the outcome once that is durable. None retracts.

        With `only_correction`, a label that corrects nothing is `ignored`, and nothing is stored.
        """
        feedback = mail_feedback(label, raw, user)._replace(automatic=automatic)
        if only_correction and not self.engine.is_correction(feedback):
            return "ignored"
        return self.engine.label([feedback])[0]

    def clues(self, raw: bytes) -> list[Clue]:
        """The words and headers that weigh most on a mail's score."""
        return self.engine.explain(self.read(raw))

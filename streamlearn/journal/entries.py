"""The entries that a journal holds.

Each is stored as an array of its class name and its fields in order. So a class keeps its name,
and a new field goes last, with a default.
"""

import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import msgspec
import zstandard

from streamlearn.filter import Served
from streamlearn.journal import release as releases
from streamlearn.journal.release import Release
from streamlearn.journal.settings import SettingsChange
from streamlearn.mail import Excerpt

BY_ID = -1  # in place of a delivery's number
ERASED = "erased"  # in place of the reason why a mail was refused


class BaseEntry(msgspec.Struct, array_like=True, tag=True, frozen=True):
    """Gives every entry the same encoding."""


class BlockMail(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a block says of one mail, apart from its text."""

    key: int  # of its id
    fingerprint: int
    number: int  # of its delivery
    served: Served | None  # None for training mail, which gets no verdict
    refused: str | None  # why it could not be parsed
    aliases: tuple[int, ...] = ()  # the keys of its Message-ID and queue id, if it has others
    user: str | None = None  # whom it was for, or who sent it with a label

    @property
    def is_erased(self) -> bool:
        """Whether `forget` has left nothing of it in the store but its place."""
        return self.refused == ERASED


class Block(BaseEntry, frozen=True):
    """A few mails from one source. Their text stays compressed until a label needs it."""

    source: int
    epoch: int
    mails: list[BlockMail]
    packed_excerpts: bytes

    def excerpt(self, index: int) -> Excerpt:
        """Unpack the excerpt of one of the mails."""
        return Excerpt(_unpacked(self.packed_excerpts)[index])

    def excerpts(self) -> list[Excerpt]:
        """Unpack the excerpts of all the mails."""
        return list(map(Excerpt, _unpacked(self.packed_excerpts)))

    def generation_after(self, previous: tuple[int, int] | None) -> int:
        """This block's generation, given the generation and last number of its source so far.

        A source begins a new generation when its numbers start over, as a recreated topic's do.
        """
        return previous[0] + (self.mails[0].number <= previous[1]) if previous else 0


@lru_cache(maxsize=4)  # in training, one label after another asks for the same block
def _unpacked(packed: bytes) -> list[bytes]:
    return msgspec.msgpack.decode(zstandard.decompress(packed), type=list[bytes])


def pack_excerpts(excerpts: Sequence[Excerpt]) -> bytes:
    """Compress the excerpts of a block."""
    # A new compressor each time, since threads that share one crash the process.
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return compressor.compress(msgspec.msgpack.encode(excerpts, enc_hook=memoryview))


class MailMatch(msgspec.Struct, array_like=True, frozen=True):
    """Finds the served copy of a mail that came with its label.

    Only the fingerprint is trusted. The stamped delivery and the id just choose among such copies.
    """

    fingerprint: int
    id_key: int | None
    stamp: tuple[int, int] | None  # the source's key and the number


class Label(BaseEntry, frozen=True, omit_defaults=True):
    """A label for the mail with an id or a delivery, unless `match` finds a served copy."""

    key: int  # of the id, or of the delivery's source
    number: int  # of the delivery, or BY_ID
    value: bool | None  # None retracts
    automatic: bool
    user: str | None = None  # who gave it
    match: MailMatch | None = None
    request: int = 0  # by which a command asks for an `Outcome`
    reviewed: bool = False  # whether it answers `streamlearn review`


class Outcome(BaseEntry, frozen=True):
    """Tells a command what came of its label."""

    request: int
    outcome: str


class Review(BaseEntry, frozen=True):
    """A reviewer's answer for a mail that was drawn by lot. It teaches nothing: a `Label` does."""

    block: int
    slot: int
    value: bool | None  # None if the reviewer could not tell


class Rule(msgspec.Struct, frozen=True):
    """What is done with a sender's mail."""

    action: Literal["allow", "deny"]
    unauthenticated: bool = False  # whether to allow on the From header alone


class RuleChange(BaseEntry, frozen=True):
    """Sets the rule for an address or a domain, or removes it."""

    pattern: str
    rule: Rule | None


class Forget(BaseEntry, frozen=True):
    """Erases a user's preferences and stored mail."""

    user: str


class Sent(BaseEntry, frozen=True):
    """A mail that a user has sent. It holds nothing but hashes."""

    key: int  # of its Message-ID together with its user
    user: int  # of the envelope's sender
    account: int  # of the login, or else the same
    recipients: bytes  # four bytes for each
    answers: int | None  # the key of the id in its In-Reply-To, unless it is a forward


class Reply(BaseEntry, frozen=True):
    """Counts a mail that was served as a reply to the `Sent` with this key."""

    key: int
    through_list: bool = False  # then it was served as any other, and the id is public


class Invalid(BaseEntry, frozen=True):
    """Counts an input record that could not be read, or not be passed on.

    A record that is not understood has this in place of a receipt, so it can never teach.
    """

    kind: str  # "emails", "feedback", "not understood" or "not routed"


class Gap(BaseEntry, frozen=True):
    """Counts records that were lost before they reached the journal."""

    kind: str  # "emails", "feedback" or "receipts"
    count: int


UnencodedReason = Literal["missing", "failed", "late"]


class Unencoded(BaseEntry, frozen=True):
    """Counts mails that were judged without the service's encoder."""

    reason: UnencodedReason
    count: int


class Consumed(BaseEntry, frozen=True):
    """How far each input partition has been read, since Kafka forgets an idle group's offsets."""

    offsets: dict[str, int]  # by "TOPIC-ID/PARTITION"


class Origin(BaseEntry, frozen=True):
    """Opens a record that its writer may send again. The fold skips such repeats."""

    writer: str
    sequence: int


class Configure(BaseEntry, frozen=True):
    """Changes the shared settings. A journal's first one also gives it its release and name."""

    change: SettingsChange
    release: Release
    name: str

    @classmethod
    def of(cls, change: SettingsChange) -> "Configure":
        """The entry with which this release makes a change."""
        return cls(change, releases.CURRENT, uuid.uuid4().hex)


class ModelPart(BaseEntry, frozen=True):
    """A piece of the model that the `ModelSwap` of this name will put in place."""

    swap: str
    number: int
    data: bytes


SwapReason = Literal["rollback", "import", "upgrade"]


class ModelSwap(BaseEntry, frozen=True):
    """Makes every engine take the model in the parts. It does nothing if a part is missing."""

    name: str
    parts: int
    through: int | None  # labels from this offset on are taught to the new model; None: no labels
    reason: SwapReason
    release: Release


class Tick(BaseEntry, frozen=True):
    """Moves the journal's clock when no mail does. It carries the JSON that `status` shows."""

    report: bytes


class SnapshotDue(BaseEntry, frozen=True):
    """Makes every engine note a digest of its state. The one that wrote it takes a snapshot."""


class SnapshotPublished(BaseEntry, frozen=True):
    """Gives the digest of a snapshot, for the other engines to compare with their own."""

    offset: int
    digest: str


class Backlog(BaseEntry, frozen=True):
    """The timestamps of a worker's oldest unread mail and feedback, for the others to keep pace."""

    worker: str
    emails: int | None
    feedback: int | None


# The entries that every format has had. Of the others, format 3 brought those named last.
CommonEntry = (
    Block
    | Label
    | Invalid
    | Gap
    | Consumed
    | ModelPart
    | Tick
    | SnapshotDue
    | SnapshotPublished
    | Backlog
)
_Format2Entry = Origin | Configure | ModelSwap | Outcome | RuleChange | Review | Forget
Entry = CommonEntry | _Format2Entry | Sent | Reply | Unencoded

"""What formats 2 and 3 have added to the state database. A new file and an upgrade share it."""

from streamlearn.filter.receipt import Served
from streamlearn.journal.entries import Block, BlockMail

_LIVE_ROWS = "ON segment = number WHERE block >= (SELECT min(id) FROM blocks)"

ADDED_IN_FORMAT_2 = (
    """CREATE TABLE audits (
        block INTEGER, slot INTEGER, drawn BLOB, reviewed INTEGER, value INTEGER,
        PRIMARY KEY (block, slot)) WITHOUT ROWID""",
    """CREATE TABLE block_summaries (
        id INTEGER PRIMARY KEY, time INTEGER, mails INTEGER, size INTEGER, users BLOB)""",
    "CREATE TABLE segments (number INTEGER PRIMARY KEY, first_block INTEGER, mails INTEGER)",
    """CREATE TABLE mail_keys (
        segment INTEGER, key INTEGER, fingerprint INTEGER, block INTEGER,
        PRIMARY KEY (segment, key, fingerprint, block)) WITHOUT ROWID""",
    """CREATE TABLE mail_fingerprints (
        segment INTEGER, fingerprint INTEGER, block INTEGER, key INTEGER,
        PRIMARY KEY (segment, fingerprint, block, key)) WITHOUT ROWID""",
    f"""CREATE VIEW mails AS SELECT number AS segment, key, fingerprint, block
        FROM segments CROSS JOIN mail_keys {_LIVE_ROWS}""",
    f"""CREATE VIEW copies AS SELECT number AS segment, key, fingerprint, block
        FROM segments CROSS JOIN mail_fingerprints {_LIVE_ROWS}""",
    """CREATE TABLE user_state (
        part TEXT, key INTEGER, record BLOB, PRIMARY KEY (part, key)) WITHOUT ROWID""",
    "ALTER TABLE labels ADD COLUMN heard BLOB",
    "CREATE INDEX blocks_by_delivery ON blocks (source, generation, last_number)",
    "CREATE INDEX labels_by_fingerprint ON labels (fingerprint)",
)

ADDED_IN_FORMAT_3 = (
    "ALTER TABLE state ADD COLUMN checksum BLOB",
    """CREATE TABLE copy_owners (
        journal_offset INTEGER, user BLOB, fingerprint INTEGER,
        PRIMARY KEY (journal_offset, user, fingerprint)) WITHOUT ROWID""",
    """CREATE TABLE sent (
        place INTEGER PRIMARY KEY, key INTEGER UNIQUE, user INTEGER, account INTEGER,
        time INTEGER, recipients BLOB, replies INTEGER)""",
    "CREATE INDEX sent_by_account ON sent (account, time)",
    "CREATE INDEX sent_by_time ON sent (time)",
    """CREATE TABLE answers (
        place INTEGER PRIMARY KEY, fingerprint INTEGER, block INTEGER, slot INTEGER,
        user INTEGER, account INTEGER, time INTEGER, state INTEGER, surprised INTEGER)""",
    "CREATE INDEX answers_by_time ON answers (time)",
    "CREATE INDEX answers_by_account ON answers (account, time) WHERE state > 0",
    "CREATE INDEX answers_by_mail ON answers (fingerprint) WHERE state > 0",
    "CREATE INDEX counted_answers ON answers (place) WHERE state > 0",
)

# The index's rows, a label and the pages' slack, so that the cap is one on the file's size.
OVERHEAD_PER_MAIL = 160
# The fields that are new since format 2. Each takes a byte when an old mail is encoded again.
_NEW_IN_MAIL = len(BlockMail.__struct_fields__[7:])
_NEW_IN_SERVED = len(Served.__struct_fields__[8:])


def share_of_cap(block: Block, encoded: bytes) -> int:
    """How many bytes a block counts for.

    That must not change with the release. Otherwise an engine that kept its folder through an
    upgrade, and one that restored a snapshot, would let go of different mail.
    """
    new_fields = _NEW_IN_MAIL + _NEW_IN_SERVED * (block.mails[0].served is not None)
    return len(encoded) + (OVERHEAD_PER_MAIL - new_fields) * len(block.mails)

"""Real engines with no broker, fed as Kafka's worker feeds them."""

from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from streamlearn.engine.engine import Engine
from streamlearn.engine.live_model import Models
from streamlearn.engine.state_folder import state_folder
from streamlearn.filter import BuiltinScorer
from streamlearn.journal.codec import encode_record
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.kafka.output import Output
from streamlearn.kafka.unpacking import KeyReader, ValueReader


class InputRecord(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: Any
    value: Any


def output_for(engine, records):
    """What a worker would write for one partition's records, whose keys and values are bytes."""
    keys, output = KeyReader(), Output()
    values = ValueReader("emails", lambda: engine.ledger.settings.id_source, lambda: None)
    read = [
        record._replace(
            key=keys.deserialize(record.topic, [], record.key),
            value=values.deserialize(record.topic, [], record.value),
        )
        for record in records
    ]
    if read and read[0].topic == "emails":
        output.add_emails(read, engine)
    elif read:
        output.add_feedback(read, engine)
    return output


class Running:
    """An engine that holds its folder until it crashes. Nothing is saved when it does."""

    def __init__(self, journal, path, scorer=BuiltinScorer, change=None):
        self.journal, self.path, self.models = journal, path, Models(scorer)
        self.start(change)

    def start(self, change=None):
        with ExitStack() as held:
            self.folder = held.enter_context(state_folder(self.path))
            self.engine = Engine(self.journal, self.folder, self.models)
            self.engine.start(change)
            self.crash = held.pop_all().close
        return self.engine


class Site:
    """One engine on an SQLite journal whose clock is `now`. Each batch is folded at once."""

    def __init__(self, stack, path, scorer=BuiltinScorer, now=0.0, **settings):
        self.now, self.offsets = now, {"emails": 0, "feedback": 0}
        path.mkdir(exist_ok=True)
        journal = SqliteJournal(path / "journal.sqlite", lambda: self.now)
        self.journal = stack.enter_context(closing(journal))
        self.running = Running(journal, path, scorer, SettingsChange(settings))
        stack.callback(lambda: self.running.crash())

    @property
    def engine(self):
        return self.running.engine

    def emails(self, batch):
        """Takes (key, value) pairs, and gives what was served."""
        blocks = [entry for entry in self._send("emails", batch) if hasattr(entry, "mails")]
        return [mail.served for block in blocks for mail in block.mails]

    def feedback(self, batch):
        self._send("feedback", batch)

    def append(self, entries):
        if entries := list(entries):
            self.journal.append(entries)
        else:
            self.journal.log.append(encode_record([]))  # it still moves the clock
        self.engine.sync()

    def report(self):
        return self.engine.report()

    def _send(self, topic, batch):
        first = self.offsets[topic]
        self.offsets[topic] += len(batch)
        records = [InputRecord(topic, 0, offset, *pair) for offset, pair in enumerate(batch, first)]
        self.append(entries := output_for(self.engine, records).entries)
        return entries

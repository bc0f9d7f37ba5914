"""What each feature costs an engine, at two sizes. A section yields a header, then rows."""

import gc
import random
import re
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.service import real_mail
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, raw_email
from streamlearn.engine.replies import sent_entry
from streamlearn.journal.settings import SettingsChange

SIZES = 2000, 20_000  # mails
BATCH, LABEL_EVERY, MAILS_OF_USER = 50, 10, 10
SHADOWS = "winnow", "perceptron", "logistic"
_FROM = re.compile(rb"(?im)^from:.*?([^\s<]+@[^\s>]+)")


class Setup(NamedTuple):
    users: bool = False
    replies: bool = False  # each ham answers a mail that its user has sent
    shadows: tuple[str, ...] = ()


SETUPS = {
    "None": Setup(),
    "A user for every ten mails": Setup(users=True),
    "Those users send mail, and each ham is a reply": Setup(users=True, replies=True),
    "One shadow": Setup(shadows=SHADOWS[:1]),
    "Three shadows": Setup(shadows=SHADOWS),
}


def stream(setup, size):
    """Each mail with its label, its user, and any mail of that user's which it answers."""
    chance = random.Random(0)
    for number, (raw, is_spam, _) in enumerate(real_mail(size)):
        user = f"user{chance.randrange(size // MAILS_OF_USER)}@example.org" if setup.users else None
        sent = None
        if setup.replies and not is_spam and (sender := _FROM.search(raw)):
            name = b"<%d@example.org>\r\n" % number
            sent = b"Message-ID: %b\r\nHello" % name, user, user, [sender[1].decode("latin-1")]
            raw = b"In-Reply-To: " + name + raw
        yield raw, is_spam, user, sent


def microseconds(setup, size):
    """Reading, scoring, journalling and folding, with a label for a tenth of the mail."""
    shadows = setup.shadows
    change = SettingsChange({}, dict.fromkeys(shadows, "shadow"), named=list(shadows))
    mails, spent, replies = stream(setup, size), 0, 0
    with tempfile.TemporaryDirectory() as folder, embedded_engine(Path(folder), change) as engine:
        while batch := list(islice(mails, BATCH)):
            start = time.process_time()
            for *_, sent in batch:
                if sent:
                    engine.note_sent(sent_entry(*sent))
            engine.sync()
            verdicts = engine.score([raw_email(raw, user) for raw, _, user, _ in batch])
            labelled = list(zip(batch, verdicts, strict=True))[::LABEL_EVERY]
            engine.label(
                [Feedback(y, None, one.delivery, user=user) for (_, y, user, _), one in labelled]
            )
            spent += time.process_time() - start
            replies += sum(one.served.is_reply for one in verdicts)
    assert bool(replies) == setup.replies
    return spent / size * 1e6


def features():
    """An engine's CPU for a mail of spamassassin, a tenth of them labelled, in µs"""
    yield "Feature", *(f"{size:,} mails" for size in SIZES)
    gc.set_threshold(100_000)  # as the commands do
    for name, setup in SETUPS.items():
        microseconds(setup, 200)  # compiles, if need be
        yield name, *(f"{microseconds(setup, size):.0f}" for size in SIZES)


SECTIONS = [features]

"""A small site of generated mail, for `demo --web`: a day of history, and then a trickle."""

import math
import random
import time
from collections import Counter
from itertools import islice

from streamlearn.engine.engine import Engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.evaluation.generator import generated_mail
from streamlearn.mail import read_mail
from streamlearn.monitoring.health import Health

USERS = [f"{name}@example.org" for name in ("sales", "accounts", "library", "reception", "design")]
CARELESS_USER = "workshop@example.org"  # who now and then reports wanted mail
AUDIT = 0.01
TRAINING = 500
HISTORY_SECONDS = 22 * 3600
STEP_SECONDS = 600
REPORTED = 0.7  # of the mistakes
CARELESS = 0.03  # of that user's mail


class Site:
    """Give its `clock` to the journal, so that the history gets the times of the past day."""

    def __init__(self, mails: int, seed: int) -> None:
        self._mails, self._chance = mails, random.Random(seed)
        self._stream = generated_mail(seed, campaign_at=TRAINING + mails // 2)
        self._behind = HISTORY_SECONDS

    def clock(self) -> float:
        """The site's time."""
        return time.time() - self._behind

    def make_history(self, engine: Engine) -> None:
        """Train the filter, and pass the day's mail through it, most of it in the middle."""
        training = islice(self._stream, TRAINING)
        engine.label([Feedback(one.label, mail=read_mail(one.mail)) for one in training])
        steps = HISTORY_SECONDS // STEP_SECONDS
        busy = [0.4 + math.sin(math.pi * step / steps) ** 2 for step in range(steps)]
        counts = Counter(self._chance.choices(range(steps), busy, k=self._mails))
        for step in range(steps):
            self._behind -= STEP_SECONDS
            self._deliver(engine, counts[step])

    def turn(self, engine: Engine, health: Health) -> None:
        """Do a server's chores. Called twice a second, it brings mail at the history's pace."""
        self._deliver(engine, self._chance.random() < self._mails / HISTORY_SECONDS / 2)
        health.show(engine, engine.maintain())
        health.pulse()
        health.figures.ready = True

    def _deliver(self, engine: Engine, count: int) -> None:
        chance, labels = self._chance, []
        for example in islice(self._stream, count):
            user = chance.choice([*USERS, CARELESS_USER])
            assert isinstance(example.mail, bytes)
            raw = example.mail.replace(b"inbox@example.org", user.encode())
            [verdict] = engine.score([read_email(raw)._replace(user=user)])
            said = Feedback(example.label, delivery=verdict.delivery, user=user)
            if (verdict.served.verdict == "spam") != example.label:
                labels += [said] * (chance.random() < REPORTED)
            elif user == CARELESS_USER and not example.label and chance.random() < CARELESS:
                labels += [said._replace(value=True), said._replace(user=None)]  # and is overruled
        engine.label(labels)
        engine.sync()

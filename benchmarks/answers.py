"""What users' answers gain and what they can spoil, in a real engine on a simulated clock."""

import random
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np

from benchmarks.speed import print_table
from streamlearn.engine.records import Email, Feedback
from streamlearn.mail import read_mail, sender
from tests.support.conversations import send
from tests.support.corpora import labelled_mail, unpacked
from tests.support.engines import Site
from tests.support.feedback import ENRON, Run, corpus_stream, figures_of, interleaved

USERS = [f"user{number}@example.com" for number in range(10)]
HIJACKED = "hijacked@example.com"
# Mail comes in rounds. Delays are in rounds, and a day has 400 mails.
ROUND, DAY, ANSWER_DELAY, REPORT_DELAY = 10, 40, 3, 10
SPAM_REPORTED = 0.3
SETTLED = slice(2000, None)


class Habits(NamedTuple):
    ham_answered: float = 0
    spam_answered: float = 0
    flood: int = 0  # spams that the hijacked account sends, evenly over the stream
    own_answered: float = 0  # the share of the spam that goes to that account, which answers it


TENTH = Habits(0.1)
CASES = {
    "No answers": Habits(),
    "A tenth of ham answered": TENTH,
    "And 2% of delivered spam": Habits(0.1, 0.02),
    "A tenth of ham, and a hijacked account that sends 10,000 spams": Habits(0.1, 0, 10_000, 0.2),
    "The same, but it sends only its answers": Habits(0.1, 0, 0, 0.2),
    "Only the hijacked account's answers": Habits(0, 0, 0, 0.2),
}


def play(stream, habits, first=0, rescued=0.5, seed=0):
    """Each mail's result on arrival. The first mails are labelled, and then some mistakes."""
    luck, due, served = random.Random(seed), defaultdict(list), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for module in "journal.clock", "engine.silence_clock":  # or each round would be an outage
            stack.enter_context(patch(f"streamlearn.{module}.LONGEST_STEP_MS", 3_600_000))
        site = Site(stack, folder, now=1.8e9)
        for turn, start in enumerate(range(0, len(stream), ROUND)):
            for number in range(habits.flood * ROUND // (len(stream) - first) * (start >= first)):
                send(site, HIJACKED, f"{number}@far.example", f"flood{turn}.{number}@x")
            for number, (mail, is_spam) in enumerate(stream[start : start + ROUND], start):
                name, user = f"{number}@x", USERS[number % len(USERS)]
                noticed, answered, own = luck.random(), luck.random(), luck.random()
                is_own = is_spam and own < habits.own_answered and number >= first
                user = HIJACKED if is_own else user
                [verdict] = site.engine.score([Email(name, mail, user=user)])
                served.append(verdict.served)
                is_wrong = (verdict.served.verdict == "spam") != is_spam
                if number < first:
                    due[turn].append(Feedback(is_spam, name))
                elif is_wrong and noticed < (SPAM_REPORTED if is_spam else rescued):
                    due[turn + REPORT_DELAY].append(Feedback(is_spam, name))
                share = habits.spam_answered if is_spam else habits.ham_answered
                if number >= first and (is_own or answered < share):
                    author = sender(mail.excerpt).decode()
                    due[turn + ANSWER_DELAY].append((user, author, f"re{name}", name))
            events = due.pop(turn, [])
            for answer in (one for one in events if not isinstance(one, Feedback)):
                send(site, *answer)
            site.engine.label([one for one in events if isinstance(one, Feedback)])
            site.engine.sync()
            site.now += 86400 / DAY
    columns = [y for _, y in stream], [one.score for one in served]
    return Run(*map(np.array, (*columns, [one.verdict == "spam" for one in served])))


@cache
def with_sender(name):
    """A corpus in which every mail can be answered. Enron's have no From, so each gets its own."""
    pairs = zip(corpus_stream(name), labelled_mail(unpacked(name)), strict=True)
    return [
        (mail if sender(mail.excerpt) else read_mail(b"From: %x@x\n%b" % (number, raw)), is_spam)
        for number, ((mail, is_spam), (raw, _)) in enumerate(pairs)
    ]


def start_table(first, draws):
    yield f"After {first:,} labels", "Ham lost", "Spam caught", "(1-ROCA)%"
    for title, habits in CASES.items():
        runs = (play(with_sender(n), habits, first, seed=d) for n in ENRON for d in range(draws))
        yield title, figures_of(run.part(SETTLED) for run in runs)


def unfamiliar_table(draws):
    """HTML ham begins to come after 3,000 other mails, and nobody looks in Junk."""
    yield "Unfamiliar ham", "Blocked", "Scored above 0.5", "Spam caught"
    raws, mails = labelled_mail(unpacked("spamassassin")), corpus_stream("spamassassin")
    is_new = [not y and b"content-type: text/html" in raw.lower() for raw, y in raws]
    for title, habits in list(CASES.items())[:2]:
        rows = []
        for seed in range(draws):
            pairs = random.Random(seed).sample(list(zip(mails, is_new, strict=True)), len(mails))
            old, new = ([pair for pair in pairs if pair[1] == side] for side in (False, True))
            stream, chosen = zip(*old[:3000], *interleaved(old[3000:], new), strict=True)
            run = play(stream, habits, 1000, 0, seed)
            late, strangers = run.part(SETTLED), run.part(np.array(chosen))
            caught = late.blocked[late.is_spam].mean()
            rows.append((strangers.blocked.mean(), (strangers.scores > 0.5).mean(), caught))
        yield title, *(f"{share:.1%}" for share in np.mean(rows, axis=0))


def safety_table(draws):
    yield "From nothing, with no rescues: spamassassin in its order", "Ham lost", "Spam caught"
    for title, habits in list(CASES.items())[1:3]:
        runs = (play(corpus_stream("spamassassin"), habits, 0, 0, d) for d in range(draws))
        lost, caught, _ = figures_of(runs)
        yield title, f"{lost:.2f}%", f"{caught:.1f}%"


TABLES = {
    "nothing": lambda draws: start_table(0, draws),
    "trained": lambda draws: start_table(1000, draws),
    "unfamiliar": unfamiliar_table,
    "safety": safety_table,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--draws", default=3)
def main(names, draws):
    for name in names or TABLES:
        print_table(TABLES[name](draws))


if __name__ == "__main__":
    main()

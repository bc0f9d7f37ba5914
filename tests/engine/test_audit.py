"""The lot, and the estimates that reviews give, through the real fold."""

import random
from contextlib import closing
from functools import cache
from itertools import islice

import numpy as np
import pytest

from streamlearn.admin.review import answer_entries, drawn_mail
from streamlearn.engine.fold import Fold
from streamlearn.engine.live_model import Models
from streamlearn.engine.report import regret_report
from streamlearn.engine.store.database import open_database
from streamlearn.filter import Served
from streamlearn.journal import release
from streamlearn.journal.entries import Block, BlockMail, Configure, Label, pack_excerpts
from streamlearn.journal.settings import SettingsChange
from streamlearn.mail import read_mail
from tests.support.recount import recount_regrets
from tests.support.scorers import CountingScorer

WINDOW = 100  # seconds


class Simulation:
    """A fold whose journal has this name. The mail and its verdicts are made up."""

    def __init__(self, name, **settings):
        self.fold, self.now, self.name = Fold(open_database(), Models(CountingScorer)), 0, name
        self.configure(label_window=WINDOW, silence=0, **settings)

    def close(self):
        self.fold.db.close()

    def append(self, entries):
        self.fold.apply(self.fold.ledger.offset, self.now * 1000, entries)

    def pass_the_window(self):
        for _ in range(WINDOW // 60 + 1):
            self.now += 60
            self.append([])

    def configure(self, **settings):
        self.append([Configure(SettingsChange(settings), release.CURRENT, self.name)])

    def serve(self, scores, text=b"text"):
        """Gives the number of the first of these mails."""
        first = self.fold.ledger.receipts
        mails = [BlockMail(n, n, n, served(score), None) for n, score in enumerate(scores, first)]
        parts = [mails[start : start + 16] for start in range(0, len(mails), 16)]
        self.append([Block(0, self.fold.ledger.epoch, part, packed(text)) for part in parts])
        return first

    def waiting(self):
        return [mail.summary.number for mail in drawn_mail(self.fold)]

    @property
    def audit(self):
        return regret_report(self.fold).audit


@cache
def packed(text):
    return pack_excerpts([read_mail(text).excerpt] * 16)


def served(score):
    return Served(score, "spam" if score > 0.93 else "ham", None, 0, 3 * (score > 0.5), 0)


def test_the_lot_depends_on_the_journal_and_on_nothing_in_a_mail():
    def drawn(name, score, text):
        with closing(Simulation(name, audit=0.1)) as run:
            run.serve([score] * 4000, text)
            return run.waiting()

    assert drawn("one", 0.0, b"ham") == drawn("one", 1.0, b"spam") != drawn("two", 0.0, b"ham")
    assert 340 < len(drawn("one", 0.0, b"ham")) < 460


def test_only_a_review_counts_and_a_second_one_replaces_it():
    with closing(Simulation("name", audit=1.0)) as run:
        run.serve([1.0, 1.0])
        run.append([Label(0, 0, False, False, "ann"), Label(0, 1, False, False)])
        assert (run.waiting(), run.audit.covered, run.audit.ham_lost.estimate) == ([0, 1], 0, 0)
        first = next(drawn_mail(run.fold))
        for value, lost in (False, 1), (None, 0), (False, 1), (True, 0):
            run.append(answer_entries(first, True, value))
            assert (run.audit.covered, run.audit.ham_lost.estimate) == (1, lost)
        run.pass_the_window()
        run.append(answer_entries(first, True, False))
        assert run.audit.mails == {"reviewed": 1, "unclear": 0, "waiting": 0, "expired": 1}
        assert run.audit.ham_lost.estimate == 0


def test_a_review_weighs_by_the_share_at_which_its_mail_was_drawn():
    with closing(Simulation("name")) as run:
        for share in 0.5, 0.125:
            run.configure(audit=share)
            run.serve([1.0] * 64)
        first, *_, last = drawn_mail(run.fold)
        run.append(answer_entries(first, True, False) + answer_entries(last, True, False))
        audit = run.audit
    assert (audit.covered, audit.ham_lost.estimate, audit.regret.estimate) == (10, 10, 100)


def test_the_audit_survives_the_loss_of_the_state_folder(site):
    one = site(CountingScorer, audit=0.5)
    one.emails([(b"%d" % n, b"Subject: %d" % n) for n in range(60)])

    def waiting():
        return list(drawn_mail(one.engine._follower.fold))

    one.append(answer_entries(waiting()[0], True, True))
    before = one.report(), waiting()
    one.engine.snapshot()
    one.running.crash()
    for file in one.running.path.glob("state.sqlite*"):
        file.unlink()
    one.running.start()
    assert (one.report(), waiting()) == before
    assert before[0].regrets.audit.spam_missed.estimate == 2


def week(chance, mails, wrong):
    """Scores and true labels. Most mistakes are near misses, so another threshold leads."""
    truths = [chance.random() < 0.5 for _ in range(mails)]
    return [
        ((0.6 if spam else 0.96) if chance.random() < wrong else float(spam), spam)
        for spam in truths
    ]


def audited_weeks(seed):
    """The estimates of one run, and the truth about the mail that its reviews cover.

    Users report half of the mistakes. The reviewer does all of the first week, is away in the
    second, which is the worst, and stops after 20 mails in the third, at another share.
    """
    chance, covered = random.Random(seed), []
    with closing(Simulation(str(seed))) as run:
        for share, wrong, reviews in (0.1, 0.1, None), (0.1, 0.3, 0), (0.25, 0.05, 20):
            run.pass_the_window()
            run.configure(audit=share)
            mails = week(chance, 400, wrong)
            first = run.serve([score for score, _ in mails])
            mistakes = [(n, y) for n, (s, y) in enumerate(mails, first) if (s > 0.93) != y]
            run.append([Label(0, n, y, False, "user") for n, y in mistakes[::2]])
            end = len(mails) if reviews is None else 0
            for mail in list(islice(drawn_mail(run.fold), reviews)):
                place = mail.summary.number - first
                run.append(answer_entries(mail, True, mails[place][1]))
                end = max(end, place + 1)
            covered += mails[:end]
        audit = run.audit
    judged = [({"score": s, "verdict": served(s).verdict, "votes": {}}, y) for s, y in covered]
    truth = (
        sum(score > 0.93 and not spam for score, spam in covered),
        sum(score <= 0.93 and spam for score, spam in covered),
        max(recount_regrets(judged).values()),
    )
    return np.array([audit.ham_lost, audit.spam_missed, audit.regret]), truth


@pytest.mark.parametrize("runs", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_estimates_are_unbiased_and_their_intervals_hold(runs):
    found, truth = map(np.array, zip(*map(audited_weeks, range(runs)), strict=True))
    estimate, lower, upper = np.moveaxis(found, 2, 0)
    error = estimate - truth
    standard_errors = error.mean(axis=0) / error.std(axis=0) * runs**0.5
    assert (abs(standard_errors[:2]) < 3).all()
    assert abs(error[:, 2].mean()) < 0.15 * truth[:, 2].mean()  # a maximum errs upward
    assert (((lower <= truth) & (truth <= upper)).mean(axis=0) >= 0.95).all()
    assert (upper[:, :2] < 200).mean() > 0.9  # of about 480 mails, so they do say something

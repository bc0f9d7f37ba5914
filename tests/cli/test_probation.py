"""A site with no mail to train on starts from reports and reviews, through the real spamc."""

import os
from contextlib import closing
from itertools import islice

import pytest

from streamlearn.admin.inspection import current_fold
from streamlearn.admin.review import review_queue
from streamlearn.cli.review import PROMPT
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.journal.log import JOURNAL_FILE
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.mail import read_mail
from tests.support.broker import wait_until
from tests.support.daemons import on_the_wire
from tests.support.serve_process import NoKafka, Server
from tests.support.spamc import spamc
from tests.support.terminal import Terminal
from tests.support.traffic import generated


@pytest.mark.long
def test_reports_and_a_hundred_reviews_start_a_server(tmp_path, command):
    mails = [(on_the_wire(one.mail), one.label) for one in generated(4000)]
    arriving = iter(mails[100:])
    truth = {read_mail(raw).fingerprint: is_spam for raw, is_spam in mails}
    options = "--silence", "1s"
    with Server(NoKafka(tmp_path), "state", *options, spamd=str(tmp_path / "s")) as server:
        server.ready()

        def is_blocked(raw):
            return spamc(server.spamd, "-c", "-u", "reader", mail=raw)[0] == 1

        def status():
            return command("status", "--state-dir", server.state_dir).out

        def deliver(count):
            for number, (raw, is_spam) in enumerate(islice(arriving, count)):
                assert not is_blocked(raw)
                if is_spam and number % 3 == 0:
                    report = "-L", "spam", "-u", f"user{number}"
                    assert b"successfully" in spamc(server.spamd, *report, mail=raw)[1]

        def has_learned_from_silence():
            deliver(20)
            return server.metrics().get("silent_lessons_total", 0) >= 30

        wait_until(has_learned_from_silence, "silent lessons", 120)
        deliver(600)
        wait_until(lambda: "checked 80 more mails: run `streamlearn review`" in status(), "status")

        journal = SqliteJournal(server.state_dir / JOURNAL_FILE)
        with closing(journal), current_fold(journal) as fold:
            answers = [truth[item.mail.summary.fingerprint] for item in review_queue(fold, 100)]
        with Terminal(os.environ, "review", "--state-dir", server.state_dir) as terminal:
            for is_spam in answers:
                terminal.screen(PROMPT)
                terminal.press("s" if is_spam else "h")
            assert "Reviewed 100 of 100" in terminal.finish()[1]
        wait_until(lambda: server.metrics()["probation_reviews"] == 0, "probation to end")

        blocked = [is_spam for raw, is_spam in mails[:100] if is_blocked(raw)]
        assert all(blocked) and len(blocked) > sum(is_spam for _, is_spam in mails[:100]) / 3


def test_the_bound_on_lost_ham_counts_drawn_mail_and_not_rescues(tmp_path, command):
    ham = [read_email(one.mail) for one in generated(100) if not one.label][:40]
    with embedded_engine(tmp_path, SettingsChange({"max_ham_loss": 0.001})) as engine:
        verdicts = engine.score(ham[:30])
        engine.label([Feedback(False, delivery=one.delivery) for one in verdicts[:5]])
        assert engine.report().ham_loss.ham == 0
        engine.start(SettingsChange({"audit": 1.0}))
        engine.label([Feedback(False, delivery=one.delivery) for one in engine.score(ham[30:])])
        engine.maintain()
    status = command("status", "--state-dir", tmp_path).out
    assert "at most 0.1% of ham: 0 of 10 sampled" in status and "too few: it needs 1,000" in status

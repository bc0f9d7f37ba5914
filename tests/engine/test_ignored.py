"""The headers and texts to ignore, as shared settings."""

import click
import pytest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.admin.backup import export_from_journal, import_model
from streamlearn.cli.options import option_group
from streamlearn.cli.shared_options import SHARED_OPTIONS, given_settings
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.journal.settings import SettingsChange
from streamlearn.kafka.unpacking import ValueReader
from tests.support.gateways import UNKNOWN_BANNER

SPAM, HAM = b"Subject: Win\n\nA prize", b"Subject: Lunch\n\nAt noon?"


def marked(mail):
    return b"X-Gate: junk\n" + mail.replace(b"\n\n", b"\n\n%b\n" % UNKNOWN_BANNER.encode())


def change(*arguments):
    """The change of settings that these options of `run` make."""
    command = click.command()(
        option_group("shared", given_settings, *SHARED_OPTIONS)(
            lambda shared: SettingsChange(shared)
        )
    )
    return command(list(arguments), standalone_mode=False)


def test_an_engine_learns_and_scores_without_them_also_after_a_restart(tmp_path):
    options = change("--ignore-header", "X-Gate", "--ignore-text", UNKNOWN_BANNER)
    with embedded_engine(tmp_path, options) as engine:
        verdicts = engine.score([read_email(marked(SPAM)), read_email(HAM)])
        engine.label([Feedback(n == 0, delivery=v.delivery) for n, v in enumerate(verdicts)])
    clean = SpamFilter()
    clean.learn_one(SPAM, True)
    clean.learn_one(HAM, False)
    with embedded_engine(tmp_path, change()) as engine:
        assert engine.filter.digest() == clean.digest()
        [verdict] = engine.score([read_email(marked(HAM))])
        assert verdict.served.score == clean.serve(HAM).served.score
        assert export_from_journal(engine.journal).model.ignored_headers == {"x-gate"}
    with embedded_engine(tmp_path, change("--ignore-header", "")) as engine:
        assert not engine.filter.ignored_headers
        assert engine.filter.ignored_texts == {UNKNOWN_BANNER}


def test_a_worker_s_reader_gives_an_ignored_header_no_room_in_the_excerpt():
    reader = ValueReader("emails", lambda: "auto", lambda: None, lambda: frozenset(["x-gate"]))
    mail = b"Received: by a.example\n" + HAM
    email = reader.deserialize("emails", [], b"X-Gate: %b\n" % (b"x" * 240) * 9 + mail)
    assert email.mail == read_email(mail).mail


def test_an_imported_model_goes_on_ignoring_what_it_did(tmp_path):
    with embedded_engine(tmp_path, change("--ignore-header", "x-own")) as engine:
        import_model(engine.journal, SpamFilter(ignored_headers=["X-Gate"]))
        engine.sync()
        assert engine.filter.ignored_headers == {"x-gate", "x-own"}


def test_a_bad_name_never_reaches_the_journal(tmp_path):
    bad = change("--ignore-header", "Subject")
    with pytest.raises(StreamlearnError, match="cannot be ignored"), embedded_engine(tmp_path, bad):
        pass
    with embedded_engine(tmp_path) as engine:
        assert engine.ledger.settings.ignored_headers == ()

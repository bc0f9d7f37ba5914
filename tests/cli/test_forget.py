"""What `forget` says will remain."""

import pytest

from streamlearn.engine.embedded import embedded_engine
from streamlearn.journal.settings import SettingsChange
from tests.support.stored import letter, write


@pytest.mark.parametrize(("learner", "named"), [("builtin", False), ("own:model", True)])
def test_it_names_a_learner_that_may_have_kept_plain_text(tmp_path, command, learner, named):
    with embedded_engine(tmp_path, SettingsChange({"learner": learner})):
        pass
    said = command("forget", "sales", "--yes", "--state-dir", tmp_path).out
    assert "What remains" in said
    assert (f"rebuilds {learner}" in said) == named


def test_it_names_the_shadows_and_experts_of_the_operator_s_own_too(tmp_path, command):
    roles = {"words": "shadow", "links": "expert", "winnow": "shadow"}
    with embedded_engine(tmp_path, SettingsChange(roles=roles, named=["winnow"])):
        pass
    said = command("forget", "sales", "--yes", "--state-dir", tmp_path).out
    assert [name for name in roles if f"rebuilds {name}," in said] == ["words", "links"]


def test_it_finds_the_mail_that_a_user_s_mailbox_taught(tmp_path, command):
    for user, names in ("sales", ["cur/1", ".Junk/cur/2", ".Archive/cur/3"]), ("desk", ["cur/4"]):
        for name in names:
            write(tmp_path / "example.org" / user / "Maildir" / name, letter(name))
    state = ("--state-dir", tmp_path / "state")
    trained = command("train", "--mailboxes", tmp_path / "example.org/*/Maildir", *state)
    assert "desk@example.org, sales@example.org" in trained.err
    with embedded_engine(state[1]) as engine:
        assert (engine.report().stored_emails, engine.report().labels["joined"]) == (4, 4)
    said = command("forget", "sales@example.org", "--yes", *state).out
    assert "sales@example.org: stored mails 3, senders and lists 0" in said
    with embedded_engine(state[1]) as engine:
        assert engine.report().stored_emails == 1

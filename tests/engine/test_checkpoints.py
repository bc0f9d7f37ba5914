"""Commands read a state folder's checkpoint, and get what a fold of the journal would give."""

from threading import Event, Thread
from unittest import mock

import pytest

from streamlearn.admin import checkpoints, inspection
from streamlearn.admin.inspection import cases_named, current_fold
from streamlearn.admin.rules import list_rules
from streamlearn.engine.fold import Fold
from streamlearn.journal.entries import Rule, RuleChange
from tests.support.scorers import CountingScorer


@pytest.fixture
def one(site):
    """Its checkpoint has the mail `old`, and only its journal has `new` and the labels."""
    one = site(CountingScorer)
    one.emails([(b"old", b"Subject: old\n\nword")])
    one.engine.checkpoint()
    one.emails([(b"new", b"Subject: new\n\nword")])
    one.feedback([(b"old", b"spam"), (b"new", b"ham")])
    return one


def asked(one, folder):
    """What `why` finds, and how many journal records the command had to fold for it."""
    with (
        mock.patch.object(Fold, "apply", autospec=True, side_effect=Fold.apply) as apply,
        current_fold(one.journal, one.running.models, folder) as fold,
    ):
        return [cases_named(fold, name) for name in ("old", "new")], apply.call_count


def test_a_running_engine_is_asked_to_save_and_nothing_is_copied(one, monkeypatch):
    rebuilt, _ = asked(one, None)
    assert [cases[0].label for cases in rebuilt] == ["spam", "ham"]
    monkeypatch.setattr(checkpoints, "WAIT_SECONDS", 60)
    monkeypatch.setattr(inspection, "scratch_database", None)
    done = Event()

    def maintain():
        while not done.wait(0.01):
            one.engine.maintain(leader=False)

    (thread := Thread(target=maintain)).start()
    try:
        assert asked(one, one.running.path) == (rebuilt, 0)
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("engine", ["crashed", "stuck"])
def test_without_a_working_engine_only_the_rest_of_the_journal_is_folded(one, engine, monkeypatch):
    monkeypatch.setattr(checkpoints, "WAIT_SECONDS", 0.1)
    if engine == "crashed":
        one.running.crash()
    assert asked(one, one.running.path) == (asked(one, None)[0], 2)


def test_a_folder_of_another_journal_or_a_damaged_one_is_passed_over(one, site, tmp_path):
    other = site(CountingScorer)
    other.engine.checkpoint()
    expected = asked(one, None)
    one.running.crash()
    (one.running.path / "state.sqlite").write_bytes(b"damaged" * 1000)
    for folder in other.running.path, tmp_path / "missing", one.running.path:
        assert asked(one, folder) == expected


def test_rules_are_listed_from_a_checkpoint_or_a_snapshot_and_what_follows(one):
    deny = Rule("deny")
    for number, save in enumerate([one.engine.snapshot, one.engine.checkpoint]):
        one.append([RuleChange(f"{name}{number}.example", deny) for name in ("kept", "gone")])
        save()
    one.append([RuleChange("gone0.example", None), RuleChange("gone1.example", None)])
    one.journal.log.delete_before(one.journal.snapshots.newest_first()[0].extent.offset)
    for folder in None, one.running.path:
        assert list(list_rules(one.journal, "deny", folder)) == ["kept0.example", "kept1.example"]

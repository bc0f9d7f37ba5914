"""Regret on whole streams, and as a pure function of the journal."""

import random
import shutil
from datetime import datetime
from itertools import islice
from unittest import mock

import msgspec
import pytest

from streamlearn import SpamFilter
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine.outbox import send_training
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.offline import run_offline
from streamlearn.filter import Served
from streamlearn.filter.regret import AUDIT, MOVE, ROLL_BACK
from streamlearn.filter.scoreboard import Lineup, Tally
from streamlearn.journal.entries import Configure, Rule, RuleChange
from streamlearn.journal.settings import DAY, SettingsChange
from streamlearn.mailboxes import labelled
from tests.support.engines import Running
from tests.support.recount import recount_regrets
from tests.support.scorers import CountingScorer
from tests.support.traffic import generated

LATE = Regime(delay=100)
WORDS = {True: b"spam", False: b"ham", None: b"retract"}


@pytest.fixture
def stream(corpus):
    return list(islice(labelled(corpus("enron1") / "index"), 3000))


def test_a_healthy_stream_has_little_regret(stream):
    figures = figures_of(run_offline(SpamFilter(), stream, LATE))
    assert 0 <= figures.regret < figures.cost / 2
    assert figures.regret_against["earlier model"] < 0


@pytest.mark.parametrize("threshold", [0.093, 1])
def test_a_mistyped_threshold_leads_to_a_better_one(stream, threshold):
    model = SpamFilter(spam_threshold=threshold, ham_threshold=0.05, caution=False)
    figures = figures_of(run_offline(model, stream, LATE))
    assert figures.regret > max(150, figures.cost / 2)
    assert figures.leader.advice == MOVE
    assert 0.5 <= float(figures.leader.comparator.split()[1]) < 1


def test_offline_a_poisoned_model_leads_to_the_earlier_one(stream):
    model = SpamFilter()

    def poisoned():
        yield from stream[:2100]
        for example in stream[1100:2100]:
            model.teach(example.mail, not example.label)
        yield from stream[2100:]

    figures = figures_of(run_offline(model, poisoned(), LATE))
    assert (figures.leader.comparator, figures.leader.advice) == ("earlier model", ROLL_BACK)
    assert figures.regret > max(150, figures.cost / 2)


def serve_and_label(one, examples):
    for start in range(0, len(examples), 100):
        batch = examples[start : start + 100]
        one.now += 1
        one.emails([(e.name.encode(), e.mail) for e in batch])
        one.feedback([(e.name.encode(), WORDS[e.label]) for e in batch])


def test_in_the_service_poison_leads_to_the_time_for_a_rollback_that_ends_it(site, stream):
    one = site()
    serve_and_label(one, stream[:1500])
    one.now += DAY
    serve_and_label(one, stream[1500:1700])
    swapped = [example._replace(label=not example.label) for example in stream[2000:3000]]
    send_training(one.journal, swapped)
    one.engine.sync()
    serve_and_label(one, stream[1700:1800])
    poisoned = one.report().regrets
    assert (poisoned.recent.comparator, poisoned.recent.advice) == ("earlier model", ROLL_BACK)
    assert poisoned.total.regret == poisoned.recent.regret > 150

    with rebuilt(one.journal, RollbackRequest(poisoned.recent_since)) as rollback:
        rollback.publish()
    one.engine.sync()
    assert one.report().regrets == poisoned
    serve_and_label(one, stream[1800:2000])
    assert one.report().regret < poisoned.total.regret + 30


def regrets_of(report):
    return {one.comparator: one.regret for one in report.regrets.against["labelled"]}


@pytest.mark.parametrize("seed", range(2))
def test_workers_reach_the_recount_through_days_corrections_crashes_and_rollbacks(
    seed, site, tmp_path
):
    chance = random.Random(seed)
    one = site(CountingScorer, spam_threshold=0.6, ham_threshold=0.4, label_window=30 * DAY)
    other = Running(one.journal, tmp_path / "other", CountingScorer)
    examples = iter(generated(400, seed))
    mails, labels, earlier_blocks = {}, {}, {}
    frozen, next_freeze = [], DAY  # each model with the number of mails served before it

    for _ in range(40):
        one.now += chance.choice([1, 1, 1, DAY / 2])
        if one.now >= next_freeze:
            copy = SpamFilter.from_bytes(one.engine.filter.to_bytes(), scorer=CountingScorer)
            frozen, next_freeze = [*frozen, (copy, len(mails))][-2:], one.now + DAY
        batch = list(islice(examples, 10))
        for example, served in zip(
            batch, one.emails([(e.name.encode(), e.mail) for e in batch]), strict=True
        ):
            mails[len(mails)] = example, served
        for _ in range(15):
            number = chance.choice(list(mails)[-chance.choice([10, 400]) :])
            example, served = mails[number]
            label = chance.choice([example.label] * 4 + [not example.label, None])
            if labels.get(number) is None:
                model, since = next((f for f in frozen if not f[0].untrained), (None, len(mails)))
                judged = model.serve(example.mail).served if number >= since else served
                earlier_blocks[number] = judged.verdict == "spam"
            labels[number] = label
            one.feedback([(example.name.encode(), WORDS[label])])
        luck, worker = chance.random(), chance.choice([one.running, other])
        if luck < 0.3:
            worker.crash()
            if luck < 0.15 and worker is other:
                shutil.rmtree(worker.path)
            worker.start()
        elif luck < 0.45:
            worker.engine.checkpoint()
        elif luck < 0.6:
            worker.engine.snapshot()
        elif luck < 0.7:
            with rebuilt(one.journal, RollbackRequest(one.now), one.running.models) as rollback:
                rollback.publish()
            one.engine.sync()

    other.engine.sync()
    other.crash()
    assert other.engine.ledger == one.engine.ledger
    standing = {number: label for number, label in labels.items() if label is not None}
    judged = [(as_verdict(mails[number][1]), label) for number, label in standing.items()]
    served = sum((1 if y else 10) for v, y in judged if (v["verdict"] == "spam") != y)
    earlier = sum((1 if y else 10) for n, y in standing.items() if earlier_blocks[n] != y)
    assert any(earlier_blocks[n] != (mails[n][1].verdict == "spam") for n in standing)
    assert regrets_of(one.report()) == recount_regrets(judged) | {"earlier model": served - earlier}


def as_verdict(served):
    votes = {name: bool(served.votes >> bit & 1) for bit, name in enumerate(CountingScorer.voters)}
    return msgspec.structs.asdict(served) | {"votes": votes}


def test_recent_regret_forgets_a_fault_that_was_mended_and_a_new_cost_applies_to_all(site):
    one, examples = site(spam_threshold=1), generated(500)
    serve_and_label(one, examples[:400])
    one.append([Configure.of(SettingsChange({"spam_threshold": 0.9}))])
    one.now += DAY
    serve_and_label(one, examples[400:])
    report = one.report()
    assert report.regrets.recent.regret < 15 < 50 < report.regret
    one.append([Configure.of(SettingsChange({"ham_cost": 2.5}))])
    assert one.report().regrets.costs["labelled"] == sum(
        cost * report.mistakes[kind] for kind, cost in {"ham_lost": 2.5, "spam_missed": 1}.items()
    )


def test_a_deny_rule_that_loses_ham_is_blamed_on_no_threshold_or_model(site):
    one = site(CountingScorer)
    serve_and_label(one, generated(100))
    one.append([RuleChange("example.net", Rule("deny"))])
    one.now += DAY
    one.emails([(b"m", b"From: a@example.net\n\nMinutes")])
    one.feedback([(b"m", b"ham")])
    assert (one.report().mistakes["ham_lost"], one.report().regrets.recent.regret) == (1, 0)


@pytest.mark.parametrize(
    ("before", "after", "judges"),
    [("winnow", "winnow", True), ("winnow", "perceptron", False), ("a:b", "a:b", False)],
)
def test_the_earlier_model_judges_only_if_a_rollback_could_restore_it(site, before, after, judges):
    one, examples = site(CountingScorer, learner=before), generated(120)
    serve_and_label(one, examples[:10])
    one.now += DAY
    one.append([Configure.of(SettingsChange({"learner": after}))])
    serve_and_label(one, examples[10:60])
    serve_and_label(one, examples[60:])
    ledger = one.engine.ledger
    assert any(ledger.standings.tally.earlier) == judges
    assert (ledger.regret.earlier is None) == (":" in before)


def test_a_shadow_is_compared_on_the_mail_that_it_voted_on():
    before, after, tally = Lineup(("own",)), Lineup(("own",), (), ("rule",)), Tally()
    tally.count(Served(1.0, "spam", None, 0, 0b1, 0), before, True)
    tally.count(Served(1.0, "spam", None, 0, 0b1, 0, abstained=0b10, answers={}), after, True)
    tally.count(Served(0.0, "ham", None, 0, 0b10, 0, would_block=0b10, answers={}), after, True)
    assert (tally.rivals, tally.wrong_votes) == ({"rule": [0, 1, 0, 0]}, {"own": 1})


def test_it_advises_no_switch_while_little_mail_is_labelled(site):
    one, examples = site(spam_threshold=1), generated(300)
    serve_and_label(one, examples[:200])
    assert one.report().regrets.total.advice == MOVE
    one.emails([(e.name.encode(), e.mail) for e in examples[200:]])
    leader = one.report().regrets.total
    assert (leader.advice, leader.regret > 0) == (AUDIT, True)
    assert "--spam-threshold" not in leader.in_words() + leader.options


def test_following_the_advice_to_roll_back_saves_about_the_regret(site, stream):
    def run(rollback=None):
        one = site()
        serve_and_label(one, stream[:1500])
        one.now += DAY
        serve_and_label(one, stream[1500:1600])
        send_training(one.journal, [e._replace(label=not e.label) for e in stream[2000:3000]])
        if rollback:
            *_, before = rollback.split()
            request = RollbackRequest(datetime.fromisoformat(before).timestamp())
            with rebuilt(one.journal, request) as rebuild:
                rebuild.publish()
        one.engine.sync()
        serve_and_label(one, stream[1600:1900])
        return one.report().regrets

    poisoned = run()
    advice = poisoned.recent
    assert advice.options.startswith("streamlearn rollback --before ")
    saved = poisoned.costs["labelled"] - run(advice.options).costs["labelled"]
    assert saved == pytest.approx(advice.regret, rel=0.1)
    assert saved > 100


def test_a_frozen_model_is_written_once_and_loaded_only_for_a_label(site):
    one = site(CountingScorer, rollback_horizon=30 * DAY)
    serve_and_label(one, generated(20))

    def days_pass(days):
        for _ in range(days):
            one.now += DAY
            one.append([])
            one.engine.snapshot()

    days_pass(3)
    with (
        mock.patch.object(SpamFilter, "to_bytes", side_effect=AssertionError),
        mock.patch.object(SpamFilter, "from_bytes", side_effect=AssertionError),
    ):
        days_pass(3)
        one.emails([(b"m", b"Subject: unlabelled")])
    parts = [manifest.frozen.name for manifest in one.journal.snapshots.newest_first()]
    assert len(set(parts[:5])) == 2
    query = "SELECT count(*) FROM state WHERE name LIKE 'frozen%'"
    for day in range(4):
        serve_and_label(one, generated(5, seed=day + 1))
        days_pass(1)
    assert one.running.folder.db.execute(query).fetchone() == (2,)

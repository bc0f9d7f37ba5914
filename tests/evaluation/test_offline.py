import tracemalloc
from itertools import islice, pairwise

import pytest

from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.offline import run_offline
from streamlearn.filter.limit import VOUCHERS
from streamlearn.mail import read_mail
from streamlearn.mailboxes import Example, labelled
from streamlearn.mailboxes.batches import read_batches

STREAM = list(islice(generated_mail(seed=3, campaign_at=200), 400))


def scores(examples, regime):
    return run_offline(SpamFilter(), examples, regime).rows()["score"].tolist()


@pytest.mark.parametrize(
    "regime", [Regime(), Regime(delay=1), Regime(delay=70), Regime(delay=30, random_delay=True)]
)
@pytest.mark.parametrize("changed", [0, 63, 150])
def test_a_label_changes_no_score_served_before_it_arrived(regime, changed):
    flipped = [*STREAM]
    flipped[changed] = STREAM[changed]._replace(label=not STREAM[changed].label)
    before, after = scores(STREAM, regime), scores(flipped, regime)
    first_informed = changed + next(islice(regime.draws(), changed, None)).delay + 1
    assert before[:first_informed] == after[:first_informed]
    assert before[first_informed] != after[first_informed]


def through_the_service_stages(pipeline, examples, regime):
    queue, served = LabelQueue(regime), []

    def send(labels):
        pipeline.feedback([(key, b"spam" if label else b"ham") for key, label in labels])

    for position, example in enumerate(examples):
        key = b"%d" % position
        served += pipeline.emails([(key, example.mail)])
        send(queue.step(key, example.label))
    send(queue.drain())
    return served, pipeline.report()


@pytest.mark.parametrize("regime", [Regime(), Regime(delay=25, random_delay=True)])
@pytest.mark.parametrize("source", ["generated", "spamassassin"])
def test_scores_and_figures_equal_those_of_the_service_stages(regime, source, corpus, site):
    examples = STREAM
    if source != "generated":
        examples = list(islice(labelled(corpus(source) / "index", [], []), 300, 800))
    served, report = through_the_service_stages(site(), examples, regime)
    history = run_offline(SpamFilter(), examples, regime)
    assert history.rows()[["score", "votes"]].tolist() == [(s.score, s.votes) for s in served]
    figures = figures_of(history)
    for name in "mistakes", "score_mistakes", "regret":
        assert getattr(figures, name) == getattr(report, name)
    assert figures.leader == report.regrets.total


def test_withheld_and_flipped_labels_leave_the_truth_in_the_figures():
    spam = sum(example.label for example in STREAM)
    silent = figures_of(run_offline(SpamFilter(), STREAM, Regime(labelled=0)))
    assert (silent.labels_given, silent.mistakes) == (0, {"ham_lost": 0, "spam_missed": spam})
    misled = figures_of(run_offline(SpamFilter(), STREAM, Regime(wrong=1)))
    assert misled.spam == spam
    assert misled.one_minus_roca_percent > 80


def test_a_filter_told_only_of_its_mistakes_still_starts():
    history = run_offline(SpamFilter(), STREAM, Regime(only_mistakes=True))
    figures, rows = figures_of(history), history.rows()
    assert figures.verdicts["spam"]["spam"] > figures.spam / 10  # it stays young
    ham_to_start_with = (~rows["is_spam"][:VOUCHERS]).sum()  # all is labelled on probation
    assert figures.labels_given == sum(figures.mistakes.values()) + ham_to_start_with


def test_blocked_mail_is_not_labelled_where_only_delivered_mail_is():
    figures = figures_of(run_offline(SpamFilter(), STREAM, Regime(only_delivered=True)))
    blocked = figures.verdicts["spam"]["spam"] + figures.verdicts["ham"]["spam"]
    assert 0 < blocked == figures.mails - figures.labels_given


def test_a_long_run_keeps_a_few_bytes_a_mail_and_checkpoints_throughout():
    def run(mails):
        model = SpamFilter()
        tracemalloc.start()
        history = run_offline(model, islice(generated_mail(), mails), Regime(delay=10))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return history, peak

    run(100)
    (_, short), (history, long) = run(2500), run(6500)
    assert (long - short) / 4000 < 60
    positions = [checkpoint.mails for checkpoint in history.checkpoints()]
    assert (positions[0], positions[-1]) == (0, 6500)
    assert all(later - earlier <= 1 + later / 15 for earlier, later in pairwise(positions))


def test_batches_keep_the_order_of_mixed_mail_and_hold_little_of_large_mail():
    large = Example(b"Subject: big\n\n" + b"word " * 120_000, True, "large")
    examples = [*STREAM, Example({"body": "a row"}, False, "row"), *[large] * 6]
    batches = list(read_batches(examples))
    assert max(batch.count(large) for batch, _ in batches) == 2
    assert [mail for _, mails in batches for mail in mails] == [read_mail(e.mail) for e in examples]


def test_the_scores_behind_the_threshold_plots_block_just_what_a_run_without_caution_does(corpus):
    start_on_spam = list(islice(labelled(corpus("spamassassin") / "index"), 1000))
    cautious = run_offline(SpamFilter(), start_on_spam, Regime())
    history = run_offline(SpamFilter(caution=False), start_on_spam, Regime())
    rows, threshold = cautious.rows(), cautious.model.spam_threshold
    blocked = cautious.blocking_scores() > threshold
    assert (rows["score"] > threshold).sum() > blocked.sum() + 100
    assert (~blocked & rows["is_spam"]).sum() == figures_of(history).mistakes["spam_missed"]
    assert (blocked & ~rows["is_spam"]).sum() == figures_of(history).mistakes["ham_lost"]

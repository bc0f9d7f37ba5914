"""What added models are given, and the say that an expert earns under each kind of feedback."""

import zlib
from collections import Counter
from copy import deepcopy

import pytest
from river import compose, linear_model

from streamlearn import MailFeatures, SpamFilter
from streamlearn.agnostic import BlocklistLearner
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.experts import Hedge
from streamlearn.filter import Experience, Scorer
from streamlearn.hypotheses import Rules
from streamlearn.linear import Perceptron
from streamlearn.mail import Excerpt
from streamlearn.realizable import Halving

REGIMES = {
    "all": Regime(delay=50),
    "a fifth": Regime(delay=50, labelled=0.2),
    "delivered": Regime(delay=50, only_delivered=True),
    "reports": Regime(delay=50, only_mistakes=True),
    "missed spam": Regime(delay=50, only_mistakes=True, only_delivered=True),
}
MAILS = [Excerpt(b"\0%d %d\0\0" % (number % 3 == 0, number)) for number in range(4000)]


def is_spam(excerpt):
    return excerpt[1:2] == b"1"


def wrong_on(share, salt):
    """A model that is wrong on this share of the mail."""
    return lambda excerpt: is_spam(excerpt) != (zlib.crc32(excerpt * salt) % 1000 < 1000 * share)


class Given:
    def __init__(self, answer):
        self.answer = answer

    def predict(self, excerpts):
        return [float(self.answer(excerpt)) for excerpt in excerpts]

    def teach(self, excerpt, y):
        pass


class Mediocre(Scorer):
    """Misses a quarter of the spam, loses no ham, and never learns."""

    name, voters, experience = "mediocre", ("own",), Experience(1000, 1000)
    cautious = False

    def score(self, excerpts):
        spam = [is_spam(excerpt) and wrong_on(0.25, 1)(excerpt) for excerpt in excerpts]
        return [(0.999 if one else 0.001, int(one)) for one in spam]

    def learn(self, excerpt, y, previous):
        pass

    def dump(self):
        return {}

    def load(self, arrays):
        pass


def blocked_shares(regime, answer, role="experts", start=0):
    """The shares of spam and of ham that are blocked, from the mail at `start` on."""
    model = SpamFilter(scorer=Mediocre, **{role: {"added": Given(answer)}})
    queue, counts = LabelQueue(regime), Counter()
    for number, mail in enumerate(MAILS):
        receipt = model.serve(mail)
        blocked = receipt.served.verdict == "spam"
        counts[is_spam(mail), blocked] += number >= start
        for earlier, label in queue.step(receipt, is_spam(mail), blocked):
            model.learn(earlier, label)
    return [counts[y, True] / (counts[y, True] + counts[y, False]) for y in (True, False)]


@pytest.mark.parametrize("regime", REGIMES.values(), ids=REGIMES)
def test_a_poor_expert_does_no_harm_and_a_better_one_gains_its_say(regime):
    alone, shadowed_lost = blocked_shares(regime, is_spam, "shadows")
    assert (alone, shadowed_lost) == (pytest.approx(0.75, abs=0.03), 0)
    for poor in (lambda mail: 0), (lambda mail: 1), wrong_on(0.3, 2):
        caught, lost = blocked_shares(regime, poor)
        assert caught >= alone - 0.02
        assert lost <= 0.001
    caught, lost = blocked_shares(regime, is_spam, start=2000)
    assert (caught > alone + 0.1, lost) == (True, 0)


@pytest.mark.parametrize("regime", REGIMES.values(), ids=REGIMES)
def test_an_expert_that_goes_bad_loses_its_say(regime):
    def goes_bad(mail):
        return is_spam(mail) or int(mail.sections.text[2:]) > 2000

    assert blocked_shares(regime, goes_bad, start=3000)[1] == 0


def test_disagreements_that_no_label_has_met_earn_no_say():
    model = SpamFilter(scorer=Mediocre, experts={"added": Given(lambda mail: mail in agreed)})
    blocked = [mail for mail in MAILS if Mediocre().score([mail])[0][1]]
    agreed = set(blocked[:500])
    for mail in blocked[:500]:
        model.learn_one(mail, True)
    assert {model.serve(mail).served.verdict for mail in blocked[500:]} == {"spam"}


def test_a_retraction_takes_back_all_that_a_label_did_to_a_say():
    model = SpamFilter(scorer=Mediocre, experts={"added": Given(is_spam)})
    receipts = [model.serve(mail) for mail in MAILS[:300]]
    before = deepcopy(model.scoreboard.standings.trust)
    for label in is_spam, lambda mail: not is_spam(mail), lambda mail: None:
        assert (model.scoreboard.standings.trust == before) == (label is is_spam)
        for receipt in receipts:
            model.learn(receipt, label(receipt.mail.excerpt))
    assert model.scoreboard.standings.trust == before


def test_a_model_that_cannot_predict_until_it_has_learned_both_labels_gets_to_learn_them():
    class Nearest:
        def __init__(self):
            self.last = {}

        def predict(self, excerpts):
            return [float(one[1] == self.last[True] != self.last[False]) for one in excerpts]

        def teach(self, excerpt, y):
            self.last[y] = excerpt[1]

    model = SpamFilter(scorer=Mediocre, shadows={"nearest": Nearest()})
    for mail in MAILS[:30]:
        model.learn_one(mail, is_spam(mail))
    assert (model.set_aside, model.added_figures["nearest"].labels) == ({}, 30)
    assert [model.serve(mail).served.votes >> 1 for mail in MAILS[30:33]] == [1, 0, 0]


@pytest.mark.parametrize("given", ["winnow", [Perceptron()], {1: Perceptron()}])
def test_added_models_without_names_are_refused(given):
    with pytest.raises(ValueError, match=r"give a .*names"):
        SpamFilter(experts=given)


def test_a_model_that_fails_on_some_mail_skips_it_and_is_charged_only_for_its_votes():
    def picky(mail):
        return is_spam(mail) if mail not in MAILS[:30] else 1 / 0

    model = SpamFilter(scorer=Mediocre, experts={"picky": Given(picky)})
    for mail in MAILS[:30]:
        model.learn(receipt := model.serve(mail), is_spam(mail))
        assert (receipt.served.votes >> 1, receipt.served.abstained) == (0, 0b10)
        assert receipt.served.spam_weight == receipt.served.votes
    standings = model.scoreboard.standings
    assert standings.tally.wrong_votes.keys() == {"own"}
    assert (
        standings.trust.records
        == SpamFilter(experts={"picky": Given(picky)}).scoreboard.standings.trust.records
    )
    assert model.aggregator.weights.tolist() == pytest.approx([0.5, 0.5])

    model.serve_and_learn(MAILS[30:90], list(map(is_spam, MAILS[30:90])))
    assert (model.set_aside, model.added_figures["picky"].labels) == ({}, 90)
    assert (standings.tally.wrong_votes.keys(), standings.tally.rivals.keys()) == (
        {"own"},
        {"picky"},
    )
    assert model.aggregator.weights[1] > 0.8


def test_a_model_that_fails_while_it_learns_is_set_aside_and_charged_no_more():
    broken = Given(is_spam)
    broken.teach = lambda mail, y: 1 / 0
    model = SpamFilter(scorer=Mediocre, shadows={"broken": broken})
    model.serve_and_learn(MAILS[:60], list(map(is_spam, MAILS[:60])))
    assert model.set_aside == {"broken": "ZeroDivisionError while learning"}
    assert "broken" not in model.scoreboard.standings.tally.wrong_votes


def test_a_named_shadow_learns_what_it_would_as_the_learner_and_keeps_that_in_any_role(stream):
    names = ["winnow", "perceptron", "hedge"]
    mails, labels = zip(*stream[:80], strict=True)
    shadowed = SpamFilter(shadows=names)
    shadowed.serve_and_learn(mails, labels)
    assert SpamFilter.from_bytes(shadowed.to_bytes()).added_figures == shadowed.added_figures
    for name in names:
        (live := SpamFilter(learner=name)).serve_and_learn(mails, labels)
        promoted = SpamFilter.from_bytes(shadowed.to_bytes(), learner=name)
        assert shadowed.added_figures[name] == live.learner_figures == promoted.learner_figures
        assert (name in promoted.shadow_names, promoted.digest()) == (False, shadowed.digest())
        assert promoted.predict_proba_one(stream[99][0]) == live.predict_proba_one(stream[99][0])


def test_withdrawn_labels_leave_hedge_the_regret_of_the_labels_that_stand(stream):
    model = SpamFilter(shadows=["hedge"])
    receipts = [model.serve(mail) for mail, _ in stream[:40]]
    for receipt in receipts:
        model.learn(receipt, True)
    model = SpamFilter.from_bytes(model.to_bytes())
    for receipt in receipts:
        model.learn(receipt, None)
    figures = model.added_figures["hedge"]
    assert (figures.mistakes, figures.regret) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("kind", [Perceptron, linear_model.LogisticRegression])
def test_a_shadow_learns_what_the_same_model_learns_alone(stream, kind, piped):
    shadow, alone = kind(), kind()
    model = SpamFilter(shadows={"s": compose.Pipeline(MailFeatures(), shadow) if piped else shadow})
    for mail, y in stream[:30]:
        model.learn_one(mail, y)
        (MailFeatures() | alone).learn_one(mail, y)
    assert shadow.weights == alone.weights != {}


def test_a_step_that_changes_the_flat_dict_is_heeded():
    def blank(x):
        x["body"] = ""
        return x

    shadow, alone = Perceptron(), Perceptron()
    pipeline = compose.FuncTransformer(blank) | MailFeatures() | shadow
    SpamFilter(shadows={"s": pipeline}).learn_one({"subject": "Hello", "body": "There"}, True)
    (MailFeatures() | alone).learn_one({"subject": "Hello"}, True)
    assert shadow.weights == alone.weights


def test_bare_learners_over_rules_and_senders_get_the_flat_dict():
    rules = [lambda x: "prize" in x["subject"], lambda x: x["age"] < 30]
    shadows = {"a": Halving(Rules(rules)), "b": Hedge(rules), "c": BlocklistLearner()}
    model = SpamFilter(shadows=shadows)
    spam = {"sender": "new@example.net", "subject": "Hello", "features": {"age": 1}}
    ham = {"sender": "old@example.org", "subject": "Your prize", "features": {"age": 99}}
    for _ in range(3):
        model.learn_one(spam, True)
        model.learn_one(ham, False)
    assert model.set_aside == {}
    votes = [one.votes >> len(model.expert_names) for one in model.serve_many([spam, ham])]
    assert votes == [0b111, 0]

import itertools
import math
from statistics import fmean

import pytest
from hypothesis import given
from river import linear_model

from streamlearn import StreamlearnError
from streamlearn.adversaries import BlockAdversary, CoverAdversary, TreeAdversary, play
from streamlearn.agnostic import AgnosticLearner, BlocklistLearner
from streamlearn.experts import DelayedHedge, Hedge, LeadingExpert, WeightedMajority
from streamlearn.hypotheses import Blocklists, Constants, Disjunctions, FiniteClass, Thresholds
from streamlearn.linear import Winnow
from streamlearn.realizable import SOA, Halving, RandomizedSOA
from tests.support.theory import plain_dimension, tables


@given(tables(points=6, rows=30).filter(lambda rows: len(rows) > 1))
def test_the_tree_walk_is_realizable_and_forces_the_dimension(rows):
    table, depth = FiniteClass(rows), plain_dimension(rows)
    for kind, least in (
        (SOA, depth),
        (Halving, depth),
        (RandomizedSOA, depth / 2),
        (Hedge, depth / 2),
    ):
        adversary = TreeAdversary(table)
        game = play(kind(table), adversary)
        assert all(rows[adversary.target][x["x"]] == y for x, y in game.examples)
        assert least == game.least_regret[-1] <= game.mistakes[-1] <= game.most_regret[-1]


@pytest.mark.parametrize(
    ("learner", "hypotheses", "depth"),
    [
        (SOA(Blocklists(40)), Blocklists(40), 40),
        (SOA(Thresholds(2**17)), Thresholds(2**17), 17),
        (Winnow(6), Disjunctions(6), 6),
        (linear_model.LogisticRegression(), Thresholds(31), 5),
    ],
    ids=str,
)
def test_the_walk_beats_any_deterministic_learner_on_any_class(learner, hypotheses, depth):
    game = play(learner, TreeAdversary(hypotheses))
    assert (game.mistakes[-1], game.best_mistakes[-1]) == (depth, 0)


@pytest.mark.parametrize("kind", [WeightedMajority, LeadingExpert])
def test_cover_makes_a_deterministic_learner_err_every_round(kind):
    game = play(kind(Constants()), CoverAdversary(200))
    assert game.mistakes[-1] == 200
    assert game.least_regret[-1] == 100 <= game.regret[-1] <= game.most_regret[-1]


@pytest.mark.parametrize("kind", [Hedge, DelayedHedge, AgnosticLearner])
def test_cover_beats_a_rounded_vote_but_not_its_expectation(kind):
    game = play(kind(Constants()), CoverAdversary(400))
    assert all(0 <= r <= most for r, most in zip(game.regret, game.most_regret, strict=True))
    assert game.most_regret[-1] < 75

    class Rounded(kind):
        bounded = None

    assert play(Rounded(Constants()), CoverAdversary(400)).mistakes[-1] == 400


def test_a_bound_on_mistakes_is_turned_into_one_on_regret():
    learner = BlocklistLearner()
    game = play(learner, CoverAdversary(50, Blocklists(1)))
    assert game.regret[-1] <= game.most_regret[-1] == learner.guarantee() - game.best_mistakes[-1]


def every_game(hypotheses, rounds, tosses):
    for coins in itertools.product((False, True), repeat=tosses):
        adversary = BlockAdversary(hypotheses, rounds)
        adversary.toss = iter(coins).__next__
        yield play(LeadingExpert(hypotheses), adversary)


def test_blocks_force_their_bound_on_average_over_every_string_of_coins():
    games = list(every_game(Thresholds(3), 12, tosses=12))
    assert fmean(game.mistakes[-1] for game in games) == 6
    assert fmean(game.regret[-1] for game in games) >= 1.875
    assert games[0].least_regret[-1] == pytest.approx(math.sqrt(2 * 12 / 8))
    for t in range(12):
        assert fmean(game.regret[t] for game in games) >= games[0].least_regret[t]


def test_leftover_rounds_keep_the_block_bound():
    games = list(every_game(Thresholds(7), 8, tosses=6))
    assert all(game.best_mistakes[7] == game.best_mistakes[5] for game in games)
    assert fmean(game.regret[-1] for game in games) >= games[0].least_regret[-1] == 1.5


def test_impossible_games_are_refused():
    spent = CoverAdversary(1)
    play(Hedge(Constants()), spent)
    for mistake in (
        lambda: play(Hedge(Constants()), spent),
        lambda: BlockAdversary(Thresholds(7), rounds=2),
        lambda: TreeAdversary(FiniteClass([[0, 1]])),
    ):
        with pytest.raises(StreamlearnError):
            mistake()

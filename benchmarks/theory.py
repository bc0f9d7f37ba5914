"""The speed of the learners beside River's, and the cost of the exact algorithms.

Run as `python -m benchmarks.theory`. Times are process CPU time.
"""

import random
import time

import numpy as np
from river import bandit, linear_model, optim

from streamlearn.agnostic import AgnosticLearner, MinimaxLearner
from streamlearn.bandits import Exp3
from streamlearn.experts import Aggregator, Hedge
from streamlearn.hypotheses import (
    BudgetExceededError,
    FiniteClass,
    Intervals,
    Subsets,
    Thresholds,
)
from streamlearn.linear import FTRL, OnlineGradientDescent, Perceptron
from streamlearn.realizable import SOA

CALLS, REPEATS = 1000, 9
PAIRS = [
    ("Perceptron", Perceptron, linear_model.Perceptron),
    ("OnlineGradientDescent", OnlineGradientDescent, linear_model.LogisticRegression),
    ("FTRL", FTRL, lambda: linear_model.LogisticRegression(optim.FTRLProximal())),
]


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def race(work, ours, theirs):
    """Microseconds a call: the best of several turns, taken alternately."""
    turns = [[seconds(work, model) for model in (ours, theirs)] for _ in range(REPEATS)]
    return np.min(turns, axis=0) / CALLS * 1e6


def races(size):
    draw, words = random.Random(0), [f"word{i}" for i in range(10 * size)]
    rows = [{word: draw.random() for word in draw.sample(words, size)} for _ in range(CALLS)]
    arms = list(range(size))

    def learn(model):
        for x in rows:
            model.learn_one(x, draw.random() < 0.5)  # fresh coins, so that updates never stop

    def predict(model):
        for x in rows:
            model.predict_one(x)

    def pull_and_update(policy):
        for _ in rows:
            policy.update(policy.pull(arms), draw.random())

    for name, ours, theirs in PAIRS:
        models = ours(), theirs()
        yield f"{name}.learn_one", *race(learn, *models)
        yield f"{name}.predict_one", *race(predict, *models)
    yield "Exp3 pull and update", *race(pull_and_update, Exp3(seed=0), bandit.Exp3(0.1, seed=0))


def noisy_stream(hypotheses, rounds, seed):
    """Uniform instances, labelled by a random hypothesis, with one label in ten flipped."""
    draw = random.Random(seed)
    target = draw.randrange(len(hypotheses))
    instances = draw.choices(list(hypotheses.instances()), k=rounds)
    return [(x, hypotheses.label(target, x) != (draw.random() < 0.1)) for x in instances]


def expected_mistakes(learner, stream):
    total = 0
    for x, y in stream:
        total += learner.predict_proba_one(x)[not y]
        learner.learn_one(x, y)
    return total


def refuse(work):
    try:
        work()
    except BudgetExceededError:
        return
    raise AssertionError("this was expected to be past the budget")


def share_and_charge(aggregator):
    for votes in range(100_000):
        aggregator.charge(votes, aggregator.share(votes), aggregator.clock, votes % 3 == 0)


def interval_limits():
    """Every point comes once, which splits the most cells, and then again among all 500,501."""
    intervals, draw = Intervals(1000), random.Random(0)
    clean = [({"x": x}, 300 <= x <= 640) for x in draw.sample(range(1000), 1000)]
    noisy = [(x, y != (draw.random() < 0.1)) for x, y in clean]
    task = "1,000 rounds, intervals on 1,000 points"
    yield f"SOA, {task}", seconds(expected_mistakes, SOA(intervals), clean)
    for name, horizon in ("horizon-free", None), ("with a horizon", 2000):
        expected_mistakes(AgnosticLearner(Intervals(3), horizon), noisy[:3])  # compiles
        learner = AgnosticLearner(intervals, horizon)
        for title in f"AgnosticLearner, {task}, {name}", "The same, the next 1,000 rounds":
            yield title, seconds(expected_mistakes, learner, noisy)


def limits():
    """Each task, and the seconds that it took."""
    rows = np.array(list(Subsets(20, 2).all_votes())).T
    took = seconds(lambda: FiniteClass(rows).littlestone_dimension())
    yield "Littlestone dimension of the 211 x 20 table of sets of at most 2", took
    coins = np.random.default_rng(0).random((200, 20)) < 0.5
    took = seconds(lambda: FiniteClass(coins).littlestone_dimension())
    yield "Littlestone dimension of a random 200 x 20 table", took
    thresholds = Thresholds(1023)
    stream = noisy_stream(thresholds, 100_000, seed=0)
    for name, horizon in ("horizon-free", None), ("with a horizon", len(stream)):
        took = seconds(expected_mistakes, AgnosticLearner(thresholds, horizon), stream)
        yield f"AgnosticLearner, 100,000 rounds, 1,024 thresholds, {name}", took
    yield from interval_limits()
    Aggregator(8).charge(1, Aggregator(8).share(1), 0.0, True)  # compiles
    yield "Aggregator, 100,000 mails, 8 experts", seconds(share_and_charge, Aggregator(8))
    wide = np.array(list(Intervals(100).all_votes())).T
    took = seconds(refuse, FiniteClass(wide).littlestone_dimension)
    yield "Refusing the Littlestone dimension of a 5,051 x 199 table", took
    took = seconds(refuse, lambda: MinimaxLearner(Thresholds(63), 50))
    yield "Refusing minimax on 64 thresholds", took


def regrets(hypotheses, rounds=1000, runs=5):
    """Each learner's mean regret and its guarantee."""
    streams = [noisy_stream(hypotheses, rounds, seed) for seed in range(runs)]
    best = np.mean([list(hypotheses.best_losses(stream))[-1] for stream in streams])
    for kind in Hedge, AgnosticLearner:
        for horizon in rounds, None:
            learners = [kind(hypotheses, horizon=horizon) for _ in streams]
            loss = np.mean(list(map(expected_mistakes, learners, streams)))
            yield f"{loss - best:.0f} ({learners[0].guarantee():.0f})"


def main():
    print(
        "| Call | Features or arms | streamlearn, µs | River, µs | Ratio |\n|---|---|---|---|---|"
    )
    for size in 300, 10:
        for name, ours, theirs in races(size):
            print(f"| {name} | {size} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |")

    print("\n| Task | Seconds |\n|---|---|")
    for name, took in limits():
        print(f"| {name} | {took:.3g} |")

    print("\n| Class | Hedge, horizon | Hedge | AgnosticLearner, horizon | AgnosticLearner |")
    print("|---|---|---|---|---|")
    for hypotheses in Thresholds(63), Intervals(16), Subsets(10, 2):
        print(f"| {hypotheses!r} | {' | '.join(regrets(hypotheses))} |")


if __name__ == "__main__":
    main()

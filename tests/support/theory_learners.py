"""Every classifier of the theory packages, found by looking, and a way to make each."""

import inspect
from importlib import import_module

from streamlearn.agnostic import PACLearner
from streamlearn.experts import Hedge
from streamlearn.guarantee import MISTAKE_MEASURES, REGRET_MEASURES
from streamlearn.hypotheses import RealClass, Thresholds
from streamlearn.learner import MiniBatchClassifier
from streamlearn.realizable import SOA

PACKAGES = [
    import_module(f"streamlearn.{name}") for name in ("experts", "linear", "realizable", "agnostic")
]
EXPORTS = [getattr(package, name) for package in PACKAGES for name in package.__all__]
KINDS = [k for k in EXPORTS if inspect.isclass(k) and issubclass(k, MiniBatchClassifier)]
COUNTING = [kind for kind in KINDS if kind.bounded in MISTAKE_MEASURES | REGRET_MEASURES]
CUTOFFS = Thresholds(3, feature="x")
ROUNDS = 18


def made(kind, **more):
    """With nothing but the arguments that have no default."""
    parameters = inspect.signature(kind).parameters
    signs = RealClass([[1, 1, 1], [-1, 1, 1], [-1, -1, 1], [-1, -1, -1]], feature="x")
    needed = {
        "hypotheses": signs if "margin" in parameters else CUTOFFS,
        "experts": CUTOFFS,
        "learner": SOA(CUTOFFS, strict=False) if kind is PACLearner else Hedge(CUTOFFS),
        "margin": 0.5,
        "noise": 0.2,
        "horizon": ROUNDS,
    }
    return kind(**{n: needed[n] for n, p in parameters.items() if p.default is p.empty} | more)


def measured(bounded, mistakes, examples):
    best = [0, *CUTOFFS.best_losses(examples)][-1]
    return mistakes - best if bounded in REGRET_MEASURES else mistakes

"""The learners that can be chosen by name, and their state as arrays."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.agnostic import BlocklistLearner
from streamlearn.errors import require
from streamlearn.experts import Hedge, WeightedMajority
from streamlearn.experts.base import Advised
from streamlearn.linear import FTRL, AdaptiveLogistic, OnlineGradientDescent, Perceptron, Winnow
from streamlearn.linear.base import LinearClassifier
from streamlearn.mail.features import feature_vector
from streamlearn.mail.hashing import ROWS
from streamlearn.models.adapter import Adapter
from streamlearn.models.experience import Experience
from streamlearn.models.scorer import Arrays, Scorer, checksum_of, require_like


def _experts() -> list[LinearClassifier]:
    return [Perceptron(), Winnow(), AdaptiveLogistic()]


NAMED: dict[str, Callable[[], Any]] = {
    "perceptron": lambda: Perceptron(certify=True),
    "winnow": lambda: Winnow(certify=True),
    "logistic": AdaptiveLogistic,
    "gradient-descent": OnlineGradientDescent,
    "ftrl": FTRL,
    "hedge": lambda: Hedge(_experts()),
    "weighted-majority": lambda: WeightedMajority(_experts()),
    "blocklist": BlocklistLearner,
}


class NamedLearner(Adapter):
    """A learner from `NAMED`. The same lessons give the same weights on every machine."""

    def __init__(self, name: str) -> None:
        require(name in NAMED, f"no learner is named {name!r:.60}: choose {', '.join(NAMED)}")
        super().__init__(NAMED[name](), name)
        self.was_loaded = False

    def _weights(self) -> Arrays:
        """All that its scores depend on, as named arrays that may change with the next lesson."""
        return {"experience": self.experience.to_array(), **_dump(self.model)}

    def dump(self) -> Arrays:
        """Its weights and its counts. Their names begin with its own, whatever role it has."""
        arrays = {**self._weights(), "counts": np.array(self.delayed.counts)}
        if self.delayed.adjustments.any():
            arrays["adjustments"] = self.delayed.adjustments
        return {f"{self.name}.{name}": array for name, array in arrays.items()}

    def digest(self) -> str:
        """A checksum of its weights. Its counts are left out, as they rest on what was served."""
        return checksum_of(self._weights())

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Copy in what `dump` gave. A missing array is a KeyError, and a wrong one a ValueError."""
        arrays = _under(f"{self.name}.", saved)
        require_like("learner's experience", arrays["experience"], self.experience.to_array())
        require_like("learner's counts", arrays["counts"], np.array(self.delayed.counts), -1e15)
        _load(self.model, arrays)
        self.experience = Experience(*arrays["experience"].tolist())
        self.delayed.counts = arrays["counts"].tolist()
        if (adjustments := arrays.get("adjustments")) is not None:
            require_like("learner's adjustments", adjustments, self.delayed.adjustments, -1e15)
            self.delayed.adjustments = adjustments.copy()
        self.was_loaded = True


def as_scorer(model: Any) -> Scorer:
    """Make the learner with this name, or adapt a model. A `Scorer` stays as it is."""
    if isinstance(model, str):
        return NamedLearner(model)
    return model if isinstance(model, Scorer) else Adapter(model)


@cache
def compile_learners() -> None:
    """Compile or load the kernels of the hashing and the linear learners, so that no mail waits."""
    for x in feature_vector("trial"), {"trial": 1.0}:
        for learner in *_experts(), NAMED["perceptron"](), NAMED["winnow"]():
            learner.learn_one(x, False)
            learner.predict_proba_one(x)


def _dump(model: Any) -> Arrays:
    if isinstance(model, LinearClassifier):
        return model.dump(ROWS)
    if isinstance(model, BlocklistLearner):
        return {"senders": model.state}
    arrays = {"losses": model.losses, "rounds": np.array(_rounds(model))}
    for number, expert in enumerate(model.experts):
        arrays |= {f"{number}.{name}": array for name, array in _dump(expert).items()}
    return arrays


def _load(model: Any, arrays: Arrays) -> None:
    if isinstance(model, LinearClassifier):
        model.load(arrays, ROWS)
    elif isinstance(model, BlocklistLearner):
        require(arrays["senders"].dtype == np.int64, "its learner's senders have the wrong type")
        model.state = arrays["senders"]
    else:
        require_like("learner's losses", arrays["losses"], model.losses)
        require_like("learner's rounds", arrays["rounds"], np.array(_rounds(model)))
        model.losses, model.rounds = arrays["losses"].copy(), int(arrays["rounds"][0])
        if isinstance(model, Hedge):
            model.sum_of_rates = float(arrays["rounds"][1])
        for number, expert in enumerate(model.experts):
            _load(expert, _under(f"{number}.", arrays))


def _rounds(model: Advised) -> list[float]:
    return [float(model.rounds), model.sum_of_rates if isinstance(model, Hedge) else 0.0]


def _under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {name[len(prefix) :]: one for name, one in arrays.items() if name.startswith(prefix)}

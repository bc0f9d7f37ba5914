"""The experts and shadows that an operator adds."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from river import base

from streamlearn.learner import require
from streamlearn.mail import MailFeatures, fields


@runtime_checkable
class Guest(Protocol):
    """A model that scores and learns from excerpts, here or in another process."""

    def predict(self, excerpts: Sequence[bytes]) -> list[float]:
        """Each mail's chance of being spam."""

    def teach(self, excerpt: bytes, y: bool) -> None: ...


class RiverGuest:
    """A River pipeline, fed a mail's `fields`, or a bare classifier, fed its `MailFeatures`."""

    def __init__(self, model: Any) -> None:
        from river.compose import Pipeline  # slow to import, and most filters have no guests

        learns = isinstance(model, Pipeline | base.Classifier)
        require(learns, f"an added model must be a River classifier, not {type(model).__name__}")
        self.model = model if isinstance(model, Pipeline) else MailFeatures() | model

    def predict(self, excerpts: Sequence[bytes]) -> list[float]:
        return [self._chance(fields(excerpt)) for excerpt in excerpts]

    def teach(self, excerpt: bytes, y: bool) -> None:
        self.model.learn_one(fields(excerpt), y)

    def _chance(self, x: dict[str, str]) -> float:
        try:
            chances = self.model.predict_proba_one(x)
        except NotImplementedError:  # River's sign of a classifier that only gives labels
            return float(bool(self.model.predict_one(x)))
        return float(chances.get(True, 0.0)) if chances else 0.5


def as_guest(model: Any) -> Guest:
    return model if isinstance(model, Guest) else RiverGuest(model)


def unlearned(models: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The same models, with a fresh clone in place of each River estimator."""
    if models is None:
        return None
    return {name: m.clone() if isinstance(m, base.Base) else m for name, m in models.items()}


class Guests:
    """Calls each guest in turn, and sets aside for good any that fails."""

    def __init__(self, models: Mapping[str, Any]) -> None:
        self._guests = {name: as_guest(model) for name, model in models.items()}
        # Only the kind of error is kept, since its message may quote the mail.
        self.set_aside: dict[str, str] = {}

    def predict(self, excerpts: Sequence[bytes]) -> dict[str, list[float]]:
        """The chances of spam from each guest that is still at work."""
        answers = {}
        for name, guest in self._at_work():
            try:
                chances = [float(chance) for chance in guest.predict(excerpts)]
                if len(chances) != len(excerpts) or not all(0 <= p <= 1 for p in chances):
                    raise ValueError("not one probability for each mail")
                answers[name] = chances
            except Exception as error:
                self.set_aside[name] = f"{type(error).__name__} while predicting"
        return answers

    def teach(self, excerpt: bytes, y: bool) -> None:
        for name, guest in self._at_work():
            try:
                guest.teach(excerpt, y)
            except Exception as error:
                self.set_aside[name] = f"{type(error).__name__} while learning"

    def _at_work(self) -> list[tuple[str, Guest]]:
        return [item for item in self._guests.items() if item[0] not in self.set_aside]

"""Saves a filter as a model file, and restores it."""

from os import PathLike
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from streamlearn.filter import model_file
from streamlearn.filter.core import FilterCore
from streamlearn.filter.model_file import Header, ModelFileError
from streamlearn.filter.named_learners import NAMED, NamedLearner
from streamlearn.filter.scorer import checksum_of

_SAVED_PARAMETERS = ("spam_threshold", "ham_threshold", "ignored_headers", "ignored_texts")


class SavedFilter(FilterCore):
    """The part of `SpamFilter` that saves and loads."""

    def digest(self) -> str:
        """A checksum of the scorer, any named learner and the users' preferences."""
        digest = self._scorer.digest()
        digest = checksum_of(self._named.weights(), digest) if self._named else digest
        return self.users.digest(digest)

    def to_bytes(self, origin: str | None = None, users: bool = True) -> bytes:
        """A model file of all but the added models. It can leave out the state in `users`."""
        thresholds = float(self.spam_threshold), float(self.ham_threshold)
        ignored = tuple(sorted(self.ignored_headers)), tuple(sorted(self.ignored_texts))
        header = Header(self._scorer.name, *thresholds, self.expert_names, origin, *ignored)
        arrays = {**self._scorer.dump(), "aggregator": self.aggregator.state}
        if named := self._named:
            header, arrays = replace(header, learner=named.name), arrays | named.dump()
        return model_file.encode(header, arrays | self.users.dump() if users else arrays)

    @classmethod
    def from_bytes(cls, data: bytes, **params: Any) -> Self:
        """Restore a filter. `params` go to the constructor, and override the saved ones.

        `scorer` must be the one that wrote the model. The aggregator starts afresh unless the
        experts have the same names as when it was saved, and so does any learner but the saved one.
        """
        saved, arrays = model_file.decode(data)
        defaults = {name: getattr(saved, name) for name in _SAVED_PARAMETERS}
        if saved.learner is not None and saved.learner not in NAMED:
            raise ModelFileError(
                f"its learner {saved.learner!r:.60} is unknown: upgrade streamlearn"
            )
        model = cls(**{**defaults, "learner": saved.learner, **params})
        if saved.scorer != model._scorer.name:
            raise ModelFileError(
                f"the model was written by the scorer {saved.scorer!r:.60}, "
                f"and this filter uses {model._scorer.name!r}"
            )
        try:
            model._scorer.load(arrays)
            model.users.load(arrays)
            if saved.experts == model.expert_names:
                model.aggregator.state = arrays["aggregator"]
            if model._named and model._named.name == saved.learner:
                model._named.load(arrays)
        except KeyError as error:
            raise ModelFileError(f"the model is damaged: it has no array {error}") from None
        except ValueError as error:
            raise ModelFileError(f"the model is damaged: {error}") from None
        model.origin = saved.origin
        return model

    def save(self, path: str | PathLike[str], origin: str | None = None) -> None:
        """Write the model in one step. A file that this filter could not load is left alone.

        `origin` names the journal that the model is exported from.
        """
        path = Path(path)
        try:
            if path.exists() and not path.is_file():
                raise ModelFileError("it is not an ordinary file")
            if path.exists() and (old := model_file.read(path)):
                SavedFilter.from_bytes(old, scorer=self.scorer)
            model_file.write(path, self.to_bytes(origin))
        except ModelFileError as error:
            raise ModelFileError(f"{path} was not written: {error}") from None

    @classmethod
    def load(cls, path: str | PathLike[str], **params: Any) -> Self:
        """Read a file that `save` wrote, in this or an older release. See `from_bytes`."""
        try:
            return cls.from_bytes(model_file.read(Path(path)), **params)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None

    @property
    def _named(self) -> NamedLearner | None:
        learner = self.ensemble.learner
        return learner if isinstance(learner, NamedLearner) else None

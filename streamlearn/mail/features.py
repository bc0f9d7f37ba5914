"""Mail as features for any River classifier."""

import math
from typing import Any

import numpy as np
from river import base

from streamlearn.linear.base import LinearClassifier
from streamlearn.linear.sparse import SparseVector
from streamlearn.mail.excerpt import Excerpt, fields
from streamlearn.mail.hashing import ROWS, hash_features
from streamlearn.mail.reading import read_mail

_last: list[tuple[object, SparseVector]] = []  # a pipeline asks twice: to predict and to learn


class FlatMail(dict[str, Any]):
    """A mail's `fields`, in which `MailFeatures` still finds its other headers and its markup."""

    def __init__(self, excerpt: Excerpt) -> None:
        super().__init__(fields(excerpt))
        self._excerpt, self._original = excerpt, dict(self)

    def whole(self) -> Excerpt | dict[str, Any]:
        """The excerpt, unless a step of a pipeline has changed the dict."""
        return self._excerpt if self == self._original else self


def feature_vector(mail: Any) -> SparseVector:
    """The features of a mail or an `Excerpt`, with each view scaled to unit length."""
    mail = mail.whole() if isinstance(mail, FlatMail) else mail
    for last, vector in _last:
        if last is mail:
            return vector
    rows, ends = hash_features(mail if isinstance(mail, Excerpt) else read_mail(mail).excerpt)
    values, start = np.empty(len(rows)), 0
    for end in ends.tolist():
        values[start:end], start = 1 / math.sqrt(end - start or 1), end
    vector = SparseVector(rows, values, ROWS)
    if isinstance(mail, bytes | str):  # other kinds of mail can change
        _last[:] = [(mail, vector)]
    return vector


class MailFeatures(base.Transformer):
    """Turns a mail into the hashed features that `SpamFilter` learns from.

    A mail is anything that `SpamFilter` takes. Each view has unit length. Nothing is learned, and
    the keys are the same in every process.

    Parameters
    ----------
    sparse
        Give a read-only `SparseVector` in place of a dict. This library's linear learners are much
        faster on one, and `MailFeatures() | learner` sets this for them. River's own need a dict.

    Examples
    --------
    >>> from streamlearn.linear import Perceptron
    >>> model = MailFeatures() | Perceptron()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> model.predict_one(b"Subject: Your prize\\n\\n")
    True

    It works before any of River's own classifiers too.

    >>> from river import linear_model
    >>> model = MailFeatures() | linear_model.LogisticRegression()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> model.learn_one({"subject": "Minutes of the meeting"}, False)
    >>> model.predict_one({"subject": "Your prize"}), model.predict_one({"subject": "The meeting"})
    (True, False)
    """

    def __init__(self, sparse: bool = False) -> None:
        self.sparse = sparse

    def transform_one(self, x: Any) -> Any:
        """The features of the mail `x`, as a dict from hashed row to value."""
        vector = feature_vector(x)
        return vector if self.sparse else vector.to_dict()

    def __or__(self, other: Any) -> Any:
        if type(self) is MailFeatures and isinstance(other, LinearClassifier) and not self.sparse:
            return MailFeatures(sparse=True) | other
        return super().__or__(other)

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

"""Mail as features for any River classifier."""

from typing import Any

from river import base

from streamlearn.mail.hashing import hashed
from streamlearn.mail.reading import read_mail


class MailFeatures(base.Transformer):
    """Turns a mail into the hashed features that `SpamFilter` learns from.

    A mail is bytes, str, an `EmailMessage`, or a dict with `raw` or with any of `sender`,
    `recipients`, `subject`, `body` and `html`. Nothing is learned, and the keys are the same in
    every process.

    >>> from streamlearn.linear import Perceptron
    >>> model = MailFeatures() | Perceptron()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> model.predict_one(b"Subject: Your prize\\n\\n")
    True
    """

    def transform_one(self, x: Any) -> dict[int, float]:
        indices, values = hashed(read_mail(x).excerpt)
        return dict(zip(indices.tolist(), values.tolist(), strict=True))

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

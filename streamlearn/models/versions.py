"""The versions of the three steps that turn labelled mail into a model."""

import msgspec


class Versions(msgspec.Struct, frozen=True):
    """How a release reads mail, hashes it and learns from it.

    Raise one whenever the same input would give its step another output. Weights that were learned
    under older versions carry over as they are.

    Parameters
    ----------
    excerpt
        From a mail to its excerpt.
    hashing
        From an excerpt to the rows of its features.
    rule
        From features and labels to weights, scores and votes.
    """

    excerpt: int
    hashing: int
    rule: int

    def newer_than(self, other: "Versions") -> list[str]:
        """The names of the steps whose version is higher here than in `other`.

        >>> Versions(2, 1, 3).newer_than(Versions(1, 2, 1))
        ['excerpt', 'rule']
        """
        steps = self.__struct_fields__
        return [step for step in steps if getattr(self, step) > getattr(other, step)]


VERSIONS = Versions(excerpt=3, hashing=2, rule=3)

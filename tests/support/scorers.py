"""A second scorer, small and fast enough to save and compare at every step of a simulation."""

from zlib import crc32

import numpy as np

from streamlearn.filter import Experience, Scorer
from streamlearn.models.scorer import require_like

BUCKETS = 128


class CountingScorer(Scorer):
    """Counts words in ham and in spam. Any change of its lessons or their order shows in `dump`."""

    name = "counting"
    voters = ("words", "last-label")
    cautious = False  # so that short runs have verdicts

    def __init__(self):
        self.experience = Experience()
        self._counts = np.zeros((2, BUCKETS), np.int64)
        self._history = np.zeros(2, np.int64)  # a running checksum of the lessons; the last label

    def score(self, excerpts):
        scored = []
        for excerpt in excerpts:
            ham, spam = self._counts[:, _buckets(excerpt)].sum(axis=1).tolist()
            ham, spam = ham / (self.experience.ham + 1), spam / (self.experience.spam + 1)
            lead = 4 * (spam - ham)
            chance = 0.5 + 0.5 * lead / (1 + abs(lead))
            scored.append((chance, (chance > 0.5) | self._history.item(1) << 1))
        return scored

    def learn(self, excerpt, y, previous):
        self.experience.update(y, previous)
        for label, change in (previous, -1), (y, 1):
            if label is not None:
                counts = self._counts[int(label)]
                counts[_buckets(excerpt)] += change
                np.maximum(counts, 0, out=counts)
        lesson = repr((y, previous)).encode() + excerpt
        self._history[:] = crc32(lesson, self._history.item(0)), bool(y)

    def learn_unlabelled(self, excerpts):
        for excerpt in excerpts:
            self._history[0] = crc32(b"silence" + excerpt, self._history.item(0))
        return len(excerpts)

    def dump(self):
        experience = self.experience.to_array()
        return {"counts": self._counts, "history": self._history, "experience": experience}

    def load(self, arrays):
        for name, own in self.dump().items():
            require_like(name, arrays[name], own)
        self._counts, self._history = arrays["counts"].copy(), arrays["history"].copy()
        self.experience = Experience(*arrays["experience"].tolist())


def _buckets(excerpt):
    return list({crc32(word) % BUCKETS for word in excerpt.split()})

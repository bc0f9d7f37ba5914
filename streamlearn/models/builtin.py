"""The built-in scorer: the compiled rule of `models.rule`, behind the `Scorer` interface."""

import pickle
import struct
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamlearn.errors import InvalidArgumentError, require
from streamlearn.mail import Excerpt
from streamlearn.mail.scanning import Bytes
from streamlearn.models.experience import Experience
from streamlearn.models.rule import batch
from streamlearn.models.rule.batch import COMPARE, FOCUS, LOG_ODDS, NO_LABEL, SCORE, SILENCE
from streamlearn.models.rule.state import (
    HAM,
    LEARNED,
    SPAM,
    SQUARES,
    STATE,
    VIEWS,
    Constants,
    Floats,
    frozen_table,
    new_state,
    new_table,
)
from streamlearn.models.scorer import Arrays, Frozen, Scored, Scorer, require_like

# These arrays are left out while they are zero. Earlier releases wrote only some of them.
OPTIONAL = tuple(name for name in LEARNED.names or () if name != "counted")

_pack_step = struct.Struct(f"24x{len(batch.GIVEN)}q").pack
_unpack_results = struct.Struct(f"dq{batch.STEP_BYTES - 16}x").iter_unpack
_CODES = {None: NO_LABEL, False: HAM, True: SPAM}


class BuiltinScorer(Scorer):
    """Naive Bayes plus a logistic regression that learns its errors, on hashed features.

    The same lessons in the same order give the same bits on every machine. To try other
    constants, set `constants` in a subclass.
    """

    name = "builtin"
    voters = ("combined",)
    constants = Constants()

    def __init__(self) -> None:
        self.experience = Experience()
        self._table = new_table()
        self._state = new_state(self.constants)
        self._last: Excerpt | None = None  # of the last step, since a label often follows at once

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, and its vote."""
        return _scored(self._run(excerpts, map(self._step, repeat(SCORE), excerpts)))

    def score_and_learn(
        self, excerpts: Sequence[Excerpt], labels: Sequence[bool], frozen: Frozen | None = None
    ) -> tuple[list[Scored], list[float]]:
        """Score each mail and then learn its first label, all in one call of the kernel."""
        if not isinstance(frozen, _Frozen):
            steps = self._run(excerpts, map(self._step, repeat(SCORE), excerpts, labels))
            return _scored(steps), frozen.chances(excerpts) if frozen else []
        steps = bytearray().join(map(self._step, repeat(COMPARE), excerpts, labels))
        batch.run(self._table, self._state, frozen.table, frozen.state, b"".join(excerpts), steps)
        return _scored(steps), np.frombuffer(steps, batch.STEP)["frozen"].tolist()

    def frozen(self) -> Frozen:
        """A copy that only gives chances, in less memory."""
        state, seen = self._state.copy(), copy(self.experience)
        state.view(STATE)["labels"] = seen.ham, seen.spam
        return _Frozen(frozen_table(self._table), state, seen)

    def log_odds(self, excerpt: Excerpt) -> float:
        """The log odds of spam, exact even where the chance rounds to 1."""
        return _scored(self._run([excerpt], [self._step(LOG_ODDS, excerpt)]))[0][0]

    def shares(self, excerpt: Excerpt) -> dict[str, float]:
        """The log odds of each view of what decided the score, and of handicaps as the rest."""
        self._totals["views"] = 0
        whole, sharpness = self.log_odds(excerpt), self.constants.sharpness
        margins = zip(VIEWS, self._totals["views"].tolist(), strict=True)
        shares = {view: sharpness * margin for view, margin in margins if margin}
        return shares | {"the rest": whole - sum(shares.values())}

    def focus(self, excerpt: Excerpt) -> Excerpt:
        """The mail with only the passage that decided its score, if one did."""
        [(length, _)] = _scored(self._run([excerpt], [self._step(FOCUS, excerpt)]))
        return Excerpt(self._totals["focus"][: int(length)]) if length else excerpt

    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn a first label, a correction (both are labels) or a retraction (`y` is None)."""
        self._run([excerpt], [self._step(SCORE, excerpt, y, previous)])

    def learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Lean further toward the side that each mail now scores on. Say how many taught."""
        return self.score_and_learn_unlabelled(excerpts)[1]

    def score_and_learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> tuple[list[float], int]:
        """`learn_unlabelled`, which also gives each mail's chance as a whole, without passages."""
        results = _scored(self._run(excerpts, map(self._step, repeat(SILENCE), excerpts)))
        return [chance for chance, _ in results], sum(taught for _, taught in results)

    def dump(self) -> Arrays:
        """All that was learned, as named arrays. Most are not copies."""
        totals = self._totals
        return {
            "table": self._table,
            "counted": totals["counted"],
            "experience": self.experience.to_array(),
            **{name: totals[name] for name in OPTIONAL if totals[name].any()},
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Copy in saved arrays. The kernels check no bounds, so everything is checked here."""
        zeros = {name: np.zeros((), LEARNED[name]) for name in OPTIONAL}
        arrays = zeros | dict(arrays)
        for name, own in (zeros | self.dump()).items():
            require_like(name, arrays[name], own, -1e15 if name in ("table", "cuts") else 0)
        table = arrays["table"]
        require(
            min(table[:, n].min() for n in (HAM, SPAM, SQUARES)) >= 0, "its counts are negative"
        )
        self._table[:], self._last = table, None
        for name in LEARNED.names or ():
            self._totals[name] = arrays[name]
        self.experience = Experience(*arrays["experience"].tolist())

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the arrays compressed, since most of the table is as it started."""
        return {"packed": zstandard.compress(pickle.dumps(self.dump()), 1)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        BuiltinScorer.__init__(self)
        self.load(pickle.loads(zstandard.decompress(state["packed"])))

    def __deepcopy__(self, memo: object) -> Self:
        twin = object.__new__(type(self))
        twin.experience, twin._last = copy(self.experience), None
        twin._table, twin._state = self._table.copy(), self._state.copy()
        return twin

    def _step(
        self, action: int, excerpt: Excerpt, y: bool | None = None, previous: bool | None = None
    ) -> bytes:
        """Pack a step for the kernel, and count its label."""
        if not isinstance(excerpt, Excerpt):
            raise InvalidArgumentError("a scorer takes an Excerpt, not raw mail")
        again, self._last = excerpt is self._last, excerpt
        seen = self.experience
        ham, spam = seen.ham, seen.spam
        if y is not previous:
            seen.update(y, previous)
        label, earlier = _CODES[y], _CODES[previous]
        return _pack_step(action, len(excerpt), again, ham, spam, label, earlier)

    def _run(self, excerpts: Sequence[Excerpt], steps: Iterable[bytes]) -> bytearray:
        """The steps, with their results filled in."""
        table, state, packed = self._table, self._state, bytearray().join(steps)
        batch.run(table, state, table, state, b"".join(excerpts), packed)
        return packed

    @property
    def _totals(self) -> Any:
        return self._state.view(STATE)[0]


class _Frozen(NamedTuple):
    table: Floats
    state: Bytes
    experience: Experience

    def chances(self, excerpts: Sequence[Excerpt]) -> list[float]:
        table, state, seen = self
        rest = False, seen.ham, seen.spam, NO_LABEL, NO_LABEL
        steps = bytearray().join(_pack_step(SCORE, len(one), *rest) for one in excerpts)
        batch.run(table, state, table, state, b"".join(excerpts), steps)
        return [chance for chance, _ in _scored(steps)]


def _scored(steps: bytearray) -> list[Scored]:
    """Each step's result and votes."""
    return list(_unpack_results(steps))

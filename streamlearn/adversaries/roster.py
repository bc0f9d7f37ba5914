"""The learners, adversaries and classes that `streamlearn duel` offers, by name."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from river import base

from streamlearn import agnostic, experts, hypotheses, linear, realizable
from streamlearn.adversaries.base import Adversary
from streamlearn.adversaries.block import BlockAdversary
from streamlearn.adversaries.cover import CoverAdversary
from streamlearn.adversaries.tree import TreeAdversary
from streamlearn.errors import StreamlearnError

log = logging.getLogger(__name__)

_BIT = re.compile(r"[01](\.0*)?([eE][+-]?0+)?")  # also as NumPy and pandas write them
_DELIMITER = re.compile(r"[,;]\s*| *\t *| +(?:[,;]\s*)?")

# From a size n and a limit k, which may be None.
CLASSES: dict[str, Callable[..., hypotheses.HypothesisClass]] = {
    "thresholds": lambda n, k: hypotheses.Thresholds(n),
    "intervals": lambda n, k: hypotheses.Intervals(n),
    "subsets": lambda n, k: hypotheses.Subsets(n, k or 2),
    "disjunctions": lambda n, k: hypotheses.Disjunctions([f"f{i}" for i in range(n)], k),
    "blocklists": lambda n, k: hypotheses.Blocklists(k or 2),
    "constants": lambda n, k: hypotheses.Constants(),
}

# From a class and the number of rounds. Labels that nothing fits only void a guarantee here.
LEARNERS: dict[str, Callable[..., base.Classifier]] = {
    "consistent": lambda h, rounds: realizable.Consistent(h, strict=False),
    "halving": lambda h, rounds: realizable.Halving(h, strict=False),
    "soa": lambda h, rounds: realizable.SOA(h, strict=False),
    "randomized-soa": lambda h, rounds: realizable.RandomizedSOA(h, strict=False),
    "weighted-majority": lambda h, rounds: experts.WeightedMajority(h),
    "leader": lambda h, rounds: experts.LeadingExpert(h),
    "hedge": lambda h, rounds: experts.Hedge(h, horizon=rounds),
    "delayed-hedge": lambda h, rounds: experts.DelayedHedge(h),
    "agnostic": lambda h, rounds: agnostic.AgnosticLearner(h),
    "agnostic-horizon": lambda h, rounds: agnostic.AgnosticLearner(h, horizon=rounds),
    "minimax": lambda h, rounds: agnostic.MinimaxLearner(h, horizon=rounds),
    "blocklist": lambda h, rounds: agnostic.BlocklistLearner(),
    "perceptron": lambda h, rounds: linear.Perceptron(),
    "winnow": lambda h, rounds: linear.Winnow(),
}

# From a class, the number of rounds and a seed.
ADVERSARIES: dict[str, Callable[..., Adversary]] = {
    "tree": lambda h, rounds, seed: TreeAdversary(h),
    "cover": lambda h, rounds, seed: CoverAdversary(rounds, h),
    "block": BlockAdversary,
}


def read_class(path: Path) -> hypotheses.FiniteClass:
    """Read a table of 0 and 1 with a line for each hypothesis, split by commas, blanks or ";"."""
    rows: list[list[str]] = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        # Empty cells at the end are a spreadsheet's padding; any other would shift the columns.
        cells = line.replace('"', "").rstrip(" \t,;").lstrip(" ")
        if not cells:
            continue
        rows.append(row := _DELIMITER.split(cells))
        if "" in row:
            raise StreamlearnError(f"{path}, line {number}: column {row.index('') + 1} is empty")
        if strays := [cell for cell in row if not _BIT.fullmatch(cell)]:
            raise StreamlearnError(f"{path}, line {number}: {strays[0][:20]!r} is not 0 or 1")
        if len(row) != len(rows[0]):
            raise StreamlearnError(f"{path}, line {number}: {len(row)} cells, not {len(rows[0])}")
    if not rows:
        raise StreamlearnError(f"{path} has no rows")
    if any(line.rstrip(' "').endswith((",", ";", "\t")) for line in lines if line.strip(' \t,;"')):
        log.warning("%s: left out the empty cells after column %d", path, len(rows[0]))
    return hypotheses.FiniteClass(rows)

"""Learners for labels that some hypothesis of a known class gives without error."""

from streamlearn.realizable.base import NotRealizableError
from streamlearn.realizable.consistent import Consistent
from streamlearn.realizable.fat import FatSOA
from streamlearn.realizable.halving import Halving
from streamlearn.realizable.one_inclusion import OneInclusionGraph
from streamlearn.realizable.randomized import RandomizedSOA
from streamlearn.realizable.soa import SOA, MarginSOA

__all__ = [
    "SOA",
    "Consistent",
    "FatSOA",
    "Halving",
    "MarginSOA",
    "NotRealizableError",
    "OneInclusionGraph",
    "RandomizedSOA",
]

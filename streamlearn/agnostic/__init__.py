"""Learners that compete with the best hypothesis of a class when none need be right."""

from streamlearn.agnostic.blocklist import BlocklistLearner

__all__ = ["BlocklistLearner"]

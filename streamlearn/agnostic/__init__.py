"""Learners that compete with the best hypothesis of a class when none need be right."""

from streamlearn.agnostic.blocklist import BlocklistLearner
from streamlearn.agnostic.erm import ERM
from streamlearn.agnostic.expert import Expert
from streamlearn.agnostic.learner import AgnosticLearner
from streamlearn.agnostic.margin import MarginAgnosticLearner
from streamlearn.agnostic.minimax import MinimaxLearner
from streamlearn.agnostic.noise import BoundedNoiseLearner
from streamlearn.agnostic.online_to_batch import OnlineToBatch, PACLearner

__all__ = [
    "ERM",
    "AgnosticLearner",
    "BlocklistLearner",
    "BoundedNoiseLearner",
    "Expert",
    "MarginAgnosticLearner",
    "MinimaxLearner",
    "OnlineToBatch",
    "PACLearner",
]

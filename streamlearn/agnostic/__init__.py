"""Learners that compete with the best hypothesis of a class when none need be right."""

from typing import TYPE_CHECKING

from streamlearn.lazy import lazy_names

if TYPE_CHECKING:
    from streamlearn.agnostic.blocklist import BlocklistLearner
    from streamlearn.agnostic.erm import ERM
    from streamlearn.agnostic.expert import Expert
    from streamlearn.agnostic.learner import AgnosticLearner
    from streamlearn.agnostic.margin import MarginAgnosticLearner
    from streamlearn.agnostic.minimax import MinimaxLearner
    from streamlearn.agnostic.noise import BoundedNoiseLearner
    from streamlearn.agnostic.online_to_batch import OnlineToBatch, PACLearner
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "blocklist": "BlocklistLearner",
            "erm": "ERM",
            "expert": "Expert",
            "learner": "AgnosticLearner",
            "margin": "MarginAgnosticLearner",
            "minimax": "MinimaxLearner",
            "noise": "BoundedNoiseLearner",
            "online_to_batch": "OnlineToBatch PACLearner",
        },
    )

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

"""Linear learners on River's feature dicts, with compiled update rules."""

from streamlearn.linear.adaptive import AdaptiveLogistic
from streamlearn.linear.ftl import FollowTheLeader
from streamlearn.linear.ftrl import FTRL
from streamlearn.linear.ogd import OnlineGradientDescent
from streamlearn.linear.perceptron import Perceptron
from streamlearn.linear.winnow import Winnow

__all__ = [
    "FTRL",
    "AdaptiveLogistic",
    "FollowTheLeader",
    "OnlineGradientDescent",
    "Perceptron",
    "Winnow",
]

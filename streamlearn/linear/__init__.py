"""Linear learners on River's feature dicts, with compiled update rules."""

from streamlearn.linear.adaptive import AdaptiveLogistic
from streamlearn.linear.perceptron import Perceptron
from streamlearn.linear.winnow import Winnow

__all__ = ["AdaptiveLogistic", "Perceptron", "Winnow"]

"""What River's bandits lack. For rewards drawn independently, use `river.bandit.UCB(delta=1)`."""

from streamlearn.bandits.exp3 import Exp3

__all__ = ["Exp3"]

"""Prediction with expert advice, also from late or partial labels."""

from streamlearn.experts.aggregator import Aggregator, LossAggregator

__all__ = ["Aggregator", "LossAggregator"]

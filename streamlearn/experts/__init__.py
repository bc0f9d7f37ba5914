"""Prediction with expert advice, also from late or partial labels."""

from streamlearn.experts.aggregator import Aggregator, LossAggregator
from streamlearn.experts.audit import AuditedRegret, AuditEstimate, audit_probability
from streamlearn.experts.delayed import DelayedHedge
from streamlearn.experts.hedge import Hedge
from streamlearn.experts.leader import LeadingExpert
from streamlearn.experts.partial import AppleTasting, LabelEfficient
from streamlearn.experts.weighted_majority import WeightedMajority

__all__ = [
    "Aggregator",
    "AppleTasting",
    "AuditEstimate",
    "AuditedRegret",
    "DelayedHedge",
    "Hedge",
    "LabelEfficient",
    "LeadingExpert",
    "LossAggregator",
    "WeightedMajority",
    "audit_probability",
]

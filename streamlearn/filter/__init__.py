"""The spam filter: its experts, their aggregation and the decision rule."""

from streamlearn.filter.panel import FEATURE_VERSION
from streamlearn.filter.receipt import Receipt, Served
from streamlearn.filter.spam_filter import SpamFilter

__all__ = ["FEATURE_VERSION", "Receipt", "Served", "SpamFilter"]

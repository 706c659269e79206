"""Empirical Bayes screening."""

from linkprob.completion.ebs.model import EBS

__all__ = ["EBS"]

"""Logistic regression for each entity."""

from linkprob.completion.logistic.model import Logistic

__all__ = ["Logistic"]

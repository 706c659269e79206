"""A learned ranker over features from the other completion models."""

from linkprob.completion.hybrid.model import Hybrid

__all__ = ["Hybrid"]

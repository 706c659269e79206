"""A classifier over heuristics, walks and an LPCM."""

from linkprob.prediction.stack.model import Stack

__all__ = ["Stack"]

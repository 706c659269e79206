"""Support vector machines over the latent-space mapping."""

from linkprob.prediction.svm.model import LPCMSVM

__all__ = ["LPCMSVM"]

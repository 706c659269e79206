"""The latent position cluster model, fitted by variational Bayes."""

from linkprob.prediction.lpcm.model import LPCM

__all__ = ["LPCM"]

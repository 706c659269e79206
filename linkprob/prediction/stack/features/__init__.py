"""The named features of pairs. Each group has a file and a class, and a line in `feature_set.EXTRACTOR_CLASSES`."""

from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor
from linkprob.prediction.stack.features.feature_set import EXTRACTOR_CLASSES, FeatureSet

__all__ = ["EXTRACTOR_CLASSES", "FeatureSet", "FitContext", "PairBatch", "PairFeatureExtractor"]

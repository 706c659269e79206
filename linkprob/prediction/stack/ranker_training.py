"""Training the ranker of `stack` on the examples of its folds."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from linkprob.core.ranker import LossFunction, Ranker
from linkprob.prediction.stack.folds import Fold

HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash
VALIDATION_INTERVAL = 10  # one pair in this many is held out


def build_loss_function(ranker: Ranker, standardized_features: Tensor, folds: list[Fold]) -> LossFunction:
    """Return the logistic loss of the examples of `folds`, whose features are the rows of `standardized_features`."""
    labels = torch.cat([fold.labels for fold in folds]).float()
    offsets = torch.cat([fold.offsets for fold in folds])

    def compute_loss(indices: Tensor) -> Tensor:
        logits = ranker(standardized_features.index_select(0, indices)) + offsets[indices]
        return binary_cross_entropy_with_logits(logits, labels[indices].expand_as(logits), reduction="none").mean(1)

    return compute_loss


def select_held_out(pair_ids: Tensor) -> Tensor:
    """Mark the validation examples. A pair can be an example in several folds, so a hash of its id decides."""
    return (pair_ids * HASH_MULTIPLIER >> 11) % VALIDATION_INTERVAL == 0

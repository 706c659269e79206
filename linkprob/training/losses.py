"""Losses that rank one positive above its negatives."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

ROBUST_MISSING_SHARE = 0.2


def compute_ranking_loss(loss: str, scores: Tensor, positive_columns: Tensor) -> Tensor:
    """Return the mean loss over the rows.

    Args:
        loss: "softmax" is the cross-entropy of the positive among its row. "binary" is the logistic loss, with the
            negatives of a row together weighted like its positive. "robust" is the same, if a positive is recorded as
            a negative with probability ROBUST_MISSING_SHARE. "pairwise" is the mean logistic loss of the positive's
            margin over each negative (Bayesian personalized ranking).
        scores: Tensor[row_count, candidate_count], with -inf for a candidate to ignore.
        positive_columns: Tensor[row_count].
    """
    if loss == "softmax":
        return cross_entropy(scores, positive_columns)
    positive_scores = scores.gather(1, positive_columns[:, None])
    negative_scores = scores.scatter(1, positive_columns[:, None], -torch.inf)
    negative_counts = (negative_scores > -torch.inf).sum(1).clamp(min=1)
    if loss == "pairwise":
        return (softplus(negative_scores - positive_scores).sum(1) / negative_counts).mean()
    if loss == "robust":
        # This is bounded, so the model gains little by memorizing a missing link as a negative.
        negative_losses = -torch.log1p(-(1 - ROBUST_MISSING_SHARE) * negative_scores.sigmoid())
    else:
        negative_losses = softplus(negative_scores)
    return (softplus(-positive_scores[:, 0]) + negative_losses.sum(1) / negative_counts).mean()

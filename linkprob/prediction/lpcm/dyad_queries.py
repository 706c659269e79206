"""The queries of a fitted LPCM that depend on both pairs of a dyad."""

import torch
from torch import Tensor

from linkprob.ops.device import get_chunk_size
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.posterior import SOURCE, TARGET, LatentValues, Posterior
from linkprob.prediction.lpcm.predictive import average_log_odds
from linkprob.prediction.lpcm.reciprocity import QUADRATURE_POINT_COUNT, impute_reverse_outcomes


@torch.no_grad()
def impute_unknown_pairs(posterior: Posterior, encoder: CovariateEncoder, unknown_pairs: Tensor) -> None:
    """Make `encoder` sum out each of a Tensor[2, pair_count] of unknown pairs in the score of its reverse."""
    reciprocity = posterior.coefficients.mean[:, -1].mean()
    for pairs in unknown_pairs.split(get_chunk_size(unknown_pairs.device) // QUADRATURE_POINT_COUNT, 1):
        covariates = encoder(pairs)
        covariates[-1] = 0  # it is the outcome of the pair that will be scored
        eta = average_log_odds(posterior.predict_log_odds(pairs[None], covariates[None]))
        encoder.set_reverse_outcomes(pairs.flip(0), impute_reverse_outcomes(eta, reciprocity))


def sample_outcomes(
    posterior: Posterior, encoder: CovariateEncoder, values: LatentValues, pairs: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw the outcomes of one chunk of all pairs, under one fit's `values`.

    Returns:
        Tensor[2, count] of pairs, and Tensor[count] of their outcomes. With reciprocity, both pairs of a dyad are
        drawn in the chunk that holds the one with the lower source.
    """
    if encoder.has_reciprocity:
        pairs = pairs[:, pairs[SOURCE] < pairs[TARGET]]
        dyads = posterior.compute_dyads(values, pairs[None], encoder(pairs)[None], encoder(pairs.flip(0))[None])
        return torch.cat([pairs, pairs.flip(0)], 1), torch.cat(dyads.sample(generator), 1)[0]
    (eta,) = posterior.compute_eta(values, pairs[None], encoder(pairs)[None])
    if posterior.poisson:
        return pairs, torch.poisson(eta.exp(), generator)
    return pairs, torch.bernoulli(eta.sigmoid(), generator=generator)

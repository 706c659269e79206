"""An LPCM's score as the terms of its formula, in the units of `coefficient_table` and `node_table`."""

import torch
from torch import Tensor

from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.lpcm.posterior import EFFECT_ENDS, Posterior

TYPICAL_NODE_COUNT = 256


def list_reasons(
    posterior: Posterior,
    covariate_encoder: CovariateEncoder,
    pairs: Tensor,
    scores: Tensor,
    evidence: list[PairEvidence],
) -> list[list[Reason]]:
    """Return the terms of η at the first fit's posterior means, and what averaging over the posterior adds to them.

    Args:
        pairs: Tensor[2, pair_count] in canonical order.
        scores: Tensor[pair_count], their log-odds.
    """
    positions = posterior.positions.mean[0].T
    distances = (positions[pairs[0]] - positions[pairs[1]]).norm(dim=1)
    typical_distance = float(torch.pdist(positions[:: len(positions) // TYPICAL_NODE_COUNT + 1].contiguous()).mean())
    standardizer = covariate_encoder.standardizer
    coefficients = posterior.coefficients.mean[0, :, 0].double()
    slopes = coefficients[1:] * standardizer.inverse_std
    intercept = float(coefficients[0] - (slopes * standardizer.mean).sum())
    covariates = covariate_encoder.compute_raw_terms(pairs)
    effects = dict(zip(posterior.effect_names, posterior.effects.mean[0].cpu().numpy(), strict=True))
    term_slopes = dict(zip(covariate_encoder.terms, slopes.tolist(), strict=True))

    def list_terms(
        nodes: list[int], score: float, distance: float, values: list[float], pair: PairEvidence
    ) -> list[Reason]:
        distance_phrase = f"{distance:.2f} apart, against {typical_distance:.2f} on average; {pair.format_connection()}"
        reasons = [
            Reason("intercept", intercept, "", typical_contribution=intercept),
            Reason("distance", -distance, distance_phrase, typical_contribution=-typical_distance),
        ]
        for name, node_effects in effects.items():
            for node in (nodes[end] for end in EFFECT_ENDS[name]):
                phrase = f"degree {pair.graph.degrees[node]:,}"
                reasons.append(Reason(f"{name} of {pair.get_name(node)}", float(node_effects[node]), phrase))
        for (term, slope), value in zip(term_slopes.items(), values, strict=True):
            reasons.append(Reason(term, slope * value + 0.0, f"coefficient {slope:.3g} × value {value:.4g}"))
        remainder = score - sum(reason.contribution for reason in reasons)
        phrase = "from averaging over the posterior and the starts"
        return [*reasons, Reason("uncertainty", remainder, phrase, typical_contribution=remainder)]

    columns = (pairs.T.tolist(), scores.tolist(), distances.tolist(), covariates.T.tolist(), evidence)
    return list(map(list_terms, *columns, strict=True))

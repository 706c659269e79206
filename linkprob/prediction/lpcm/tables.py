"""The tables that describe the first fit of a posterior."""

from collections.abc import Sequence

import torch
from torch.nn.functional import pad
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.data.vocabulary import Name
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.inference.coefficients import convert_coefficients
from linkprob.prediction.lpcm.inference.intervals import estimate_moments
from linkprob.prediction.lpcm.posterior import Posterior

INTERVAL_STANDARD_SCORE = 1.96  # of a 95% interval


def build_node_table(posterior: Posterior, nodes: Sequence[Name]) -> pd.DataFrame:
    memberships = posterior.mixture.memberships[0]
    columns = {"group": memberships.argmax(0) + 1}
    columns |= {f"z{axis}": coordinates for axis, coordinates in enumerate(posterior.positions.mean[0], 1)}
    columns["sd"] = posterior.positions.log_std[0, 0].exp()
    columns |= dict(zip(posterior.effect_names, posterior.effects.mean[0], strict=True))
    columns |= {f"p_group{group}": probabilities for group, probabilities in enumerate(memberships, 1)}
    arrays = {name: values.detach().cpu().numpy() for name, values in columns.items()}
    return pd.DataFrame({"node": nodes, **arrays})


@torch.no_grad()
def build_coefficient_table(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator
) -> pd.DataFrame:
    """Return the link coefficients and then the membership prior's, for a `posterior` with one fit to `network`.

    Each interval is centered on the posterior's mean, and extended if it would exclude the fitted value.
    """
    mixture = posterior.mixture
    logits = mixture.membership_prior.coefficients[0, mixture.is_active[0, :, 0]]
    terms, estimates = convert_coefficients(encoder, mixture, posterior.coefficients.mean[0, :, 0], logits)
    moments = estimate_moments(posterior, encoder, network, generator)
    # The intercept moves with the selected dimension and group count, by more than any one model's posterior allows.
    means, variances = (pad(values, (1, 0), value=torch.nan) for values in moments)
    stds = variances.sqrt()
    margins = INTERVAL_STANDARD_SCORE * stds
    columns = {
        "estimate": estimates,
        "sd": stds,
        "low": estimates.minimum(means - margins),
        "high": estimates.maximum(means + margins),
    }
    return pd.DataFrame({"term": terms} | {name: values.cpu().numpy() for name, values in columns.items()})

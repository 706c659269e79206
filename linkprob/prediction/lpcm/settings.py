"""What the LPCM's settings on covariates and degree effects mean for one network."""

from collections.abc import Sequence

import torch

from linkprob.data.network import Network
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.membership import MembershipDesign


def normalize_terms(terms: Sequence[str] | str) -> list[str] | str:
    return terms if isinstance(terms, str) else list(map(str, terms))


def fit_encoder(network: Network, terms: list[str] | str, device: torch.device) -> CovariateEncoder:
    """Return an encoder for one term, a list of terms, or "auto"."""
    if terms == "auto":
        return CovariateEncoder().fit(network, None, device)
    return CovariateEncoder().fit(network, [terms] if isinstance(terms, str) else terms, device)


def build_membership_design(
    network: Network, terms: list[str] | str, encoder: CovariateEncoder, device: torch.device
) -> MembershipDesign:
    """Return the design on the columns of `terms`, or with "auto" on those of `encoder`."""
    if terms != "auto":
        encoder = fit_encoder(network, terms, device)
        if encoder.pair_values.shape[1]:
            raise LinkprobError(f"membership_covariates must name only node covariates; got {terms!r}.")
    return MembershipDesign().fit(network, encoder.node_columns, device)


def resolve_effect_kind(network: Network, degree_effects: bool | str) -> str:
    """Return a key of EFFECT_KINDS. For "auto", it names the effects that the selection may keep."""
    if not degree_effects:
        return "none"
    if degree_effects == "auto" or not isinstance(degree_effects, str):
        return "sender_receiver" if network.directed else "sociality"
    if degree_effects not in ("none", "sociality") and network.space.is_symmetric:
        setting = format_setting("model.degree_effects", degree_effects)
        raise LinkprobError(f"{setting} needs a directed network. Use sociality.")
    return degree_effects

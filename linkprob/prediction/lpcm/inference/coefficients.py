"""The linear maps from the fitted coefficients to those that tables report."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.membership import MembershipDesign
from linkprob.prediction.lpcm.mixture import Mixture


class Coefficients(NamedTuple):
    terms: list[str]
    values: Tensor  # float64 [..., len(terms)]


def _build_unit_transform(mean: Tensor, inverse_std: Tensor) -> Tensor:
    """Return the matrix that undoes the standardization of every term but the first, which is the intercept."""
    transform = torch.diag(pad(inverse_std, (1, 0), value=1))
    transform[0, 1:] = -mean * inverse_std
    return transform.double()


def build_link_transform(encoder: CovariateEncoder) -> Tensor:
    """Return the matrix that maps the fitted β and γ to the covariates' own units."""
    return _build_unit_transform(encoder.standardizer.mean, encoder.standardizer.inverse_std)


def convert_link_coefficients(encoder: CovariateEncoder, values: Tensor) -> Coefficients:
    """Convert a Tensor[..., 1 + term_count] of fitted values."""
    return Coefficients(["intercept", *encoder.terms], values.double() @ build_link_transform(encoder).T)


def _build_membership_transform(design: MembershipDesign) -> Tensor:
    """Return the matrix that gives the covariates' own units, and compares each level with its column's mean level."""
    transform = _build_unit_transform(design.standardizer.mean[1:], design.standardizer.inverse_std[1:])
    level_rows = defaultdict(list)
    for row, term in enumerate(design.terms):
        column_name, separator, _ = term.partition("=")
        if separator:
            level_rows[column_name].append(row)
    for rows in level_rows.values():
        if len(rows) > 1:
            mean_level = transform[rows].mean(0)
            transform[rows] -= mean_level
            transform[0] += mean_level
    return transform


def has_membership_coefficients(mixture: Mixture) -> bool:
    """Whether the first fit's memberships depend on covariates."""
    return mixture.membership_prior.has_covariates and int(mixture.is_active[0].sum()) > 1


def convert_membership_coefficients(design: MembershipDesign, values: Tensor) -> Coefficients:
    """Convert a Tensor[..., group_count, term_count] to contrasts with the mean group, which the data identify."""
    contrasts = (values - values.mean(-2, keepdim=True)).double() @ _build_membership_transform(design).T
    design_terms = design.terms
    terms = [f"group {group}: {term}" for group in range(1, values.shape[-2] + 1) for term in design_terms]
    return Coefficients(terms, contrasts.flatten(-2))


def convert_coefficients(encoder: CovariateEncoder, mixture: Mixture, values: Tensor, logits: Tensor) -> Coefficients:
    """Convert the link coefficients' `values`, and append the membership prior's `logits` if `mixture` has any."""
    link = convert_link_coefficients(encoder, values)
    if not has_membership_coefficients(mixture):
        return link
    membership = convert_membership_coefficients(mixture.membership_prior.design, logits)
    return Coefficients(link.terms + membership.terms, torch.cat([link.values, membership.values], -1))

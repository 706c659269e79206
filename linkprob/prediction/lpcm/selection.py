"""The values of the settings that are left at "auto", selected on the training data."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import torch

from linkprob.data.network import Network
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.bic import Candidate, evaluate_group_counts
from linkprob.prediction.lpcm.fit import FitConfig, FitResult, fit_batch, shorten_schedule
from linkprob.prediction.lpcm.held_out import Structure, create_folds, run_trials
from linkprob.prediction.lpcm.membership import MembershipDesign
from linkprob.prediction.lpcm.observations import count_pairs_per_step
from linkprob.training.progress import ProgressCallback, ProgressEvent
from linkprob.validation import Auto

HELD_OUT_DIMENSIONS = (8, 4, 2)
BIC_DIMENSIONS = range(2, 9)
LOW_KL_WEIGHT = 0.5
MAX_COORDINATES_PER_STEP = 10_000_000  # pairs × dim; larger networks skip the higher dimensions
MAX_PILOT_PAIRS_PER_STEP = 24_000  # over all pilot fits
MAX_PILOT_COUNT = 4
MAX_PILOT_GROUP_COUNT = 8
BIC_TOLERANCE = 2.0  # within it of the lowest BIC, fewer groups win
MIN_NODES_PER_GROUP = 3  # among the group counts that BIC compares


class SearchSpace(NamedTuple):
    """The model's settings of these names."""

    dim: int | Literal["auto", "bic"]
    kl_weight: float | Auto
    degree_effects: bool | str
    clusters: int | Auto
    max_clusters: int
    seed: int


class Selection(NamedTuple):
    """JSON data, so that a checkpoint can hold it."""

    dim: int
    kl_weight: float
    degree_effects: str
    clusters: int
    candidates: list[Candidate]
    held_out_losses: list[list[object]]  # each is a `Structure`, its loss and its AUC


def _list_structures(network: Network, space: SearchSpace, config: FitConfig) -> list[Structure]:
    """Return the candidates in descending order of flexibility."""
    if space.dim != "auto":
        dim = BIC_DIMENSIONS[0] if space.dim == "bic" else space.dim
        return [Structure(dim, config.kl_weight, config.effect_kind)]
    max_dim = max(MAX_COORDINATES_PER_STEP // count_pairs_per_step(network), min(HELD_OUT_DIMENSIONS))
    structures = [Structure(dim, config.kl_weight, config.effect_kind) for dim in HELD_OUT_DIMENSIONS if dim <= max_dim]
    # A lower weight inflates coefficients, so a model with terms keeps the exact ELBO.
    if space.kl_weight == "auto" and config.objective == "sampled" and not config.covariate_encoder.term_count:
        return [structures[0]._replace(kl_weight=LOW_KL_WEIGHT), *structures]
    return structures


def _count_pilot_fits(network: Network) -> int:
    return min(max(MAX_PILOT_PAIRS_PER_STEP // count_pairs_per_step(network), 1), MAX_PILOT_COUNT)


def _list_group_counts(network: Network, space: SearchSpace) -> Sequence[int]:
    if space.clusters != "auto":
        return [space.clusters]
    return range(1, max(min(space.max_clusters, len(network.vocabulary) // MIN_NODES_PER_GROUP), 1) + 1)


def _select_by_bic(
    fit_pilot: Callable[[int], FitResult],
    dims: Sequence[int],
    group_counts: Sequence[int],
    generator: torch.Generator,
    progress: ProgressCallback,
    design: MembershipDesign,
) -> tuple[Candidate, list[Candidate]]:
    """Compare `group_counts` in each of the ascending `dims`, until a dimension is worse than the previous one.

    Args:
        fit_pilot: Returns the positions' fit in a given dimension.
        design: The membership prior's features.

    Returns:
        The selected candidate, and all that were compared.
    """
    candidates: list[Candidate] = []
    winners: list[Candidate] = []
    for dim in dims:
        progress(ProgressEvent(f"comparing group counts in {dim} dimensions"))
        dim_candidates = evaluate_group_counts(fit_pilot(dim), group_counts, generator, design)
        candidates += dim_candidates
        max_bic = min(candidate.bic for candidate in dim_candidates) + BIC_TOLERANCE
        winner = next(candidate for candidate in dim_candidates if candidate.bic <= max_bic)
        if winners and winner.marginal_bic >= winners[-1].marginal_bic:
            break
        winners.append(winner)
    return winners[-1], candidates


def select_settings(
    network: Network, space: SearchSpace, config: FitConfig, generator: torch.Generator, progress: ProgressCallback
) -> Selection:
    """Select the structure on held-out pairs, and then the group count by BIC.

    Args:
        config: Has the degree effects that `space` allows.
    """
    design = config.membership_design
    has_membership_covariates = design.term_count > 0
    config = config._replace(membership_design=MembershipDesign().to(generator.device))  # only the final fit has it
    structures = _list_structures(network, space, config)
    # Without the effects, a term such as sum:age would get too narrow an interval.
    try_without_effects = space.degree_effects == "auto" and not config.covariate_encoder.has_degree_terms
    structure = structures[-1]._replace(degree_effects="none") if try_without_effects else structures[-1]
    trial_fit = None
    losses = []
    if (len(structures) > 1 or try_without_effects) and (folds := create_folds(network, space.seed, generator.device)):
        (structure, _, trial_fit), trials = run_trials(
            folds, structures, config, generator, progress, try_without_effects=try_without_effects
        )
        losses = [[*trial.structure, trial.scores.loss, trial.scores.auc] for trial in trials]
    if space.dim != "bic" and space.clusters != "auto":
        return Selection(*structure, space.clusters, [], losses)

    config = structure.configure(config)
    if has_membership_covariates:  # a term that follows the groups would absorb them
        config = config._replace(covariate_encoder=CovariateEncoder().fit(network, [], generator.device))
    dims = BIC_DIMENSIONS if space.dim == "bic" else [structure.dim]
    group_counts = _list_group_counts(network, space)
    pilot_count = _count_pilot_fits(network)
    # In the plane, one group's prior blurs the groups of a small network. Surplus groups coincide instead.
    needs_groups = structure.dim == 2 and pilot_count > 1 and not has_membership_covariates
    pilot_group_counts = [min(max(group_counts), MAX_PILOT_GROUP_COUNT) if needs_groups else 1] * pilot_count

    def fit_pilot(dim: int) -> FitResult:
        if trial_fit is None or needs_groups or has_membership_covariates or space.dim == "bic":
            return fit_batch(
                [network], dim, pilot_group_counts, shorten_schedule(config, is_continued=False), generator
            )
        return trial_fit

    winner, candidates = _select_by_bic(fit_pilot, dims, group_counts, generator, progress, design)
    return Selection(*structure._replace(dim=winner.dim), winner.clusters, candidates, losses)

"""The two ways to fit an LPCM: from the selection of its settings on, or from an earlier fit."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.errors import LinkprobError
from linkprob.prediction.lpcm.alignment import find_principal_axes, find_procrustes_motion, move_posterior
from linkprob.prediction.lpcm.fit import FitConfig, FitResult, fit_batch, shorten_schedule
from linkprob.prediction.lpcm.initialization import InitialValues
from linkprob.prediction.lpcm.merging import merge_closest_groups
from linkprob.prediction.lpcm.observations import count_pairs_per_step
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.lpcm.selection import SearchSpace, Selection, select_settings
from linkprob.prediction.lpcm.warm_start import extend_posterior
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.progress import ProgressCallback
from linkprob.validation import Auto

MAX_AUTO_START_COUNT = 16
STARTS_PER_UNGROUPED_START = 3
MAX_AUTO_PAIRS_PER_STEP = 80_000  # over all starts, in two dimensions


class PreviousFit(NamedTuple):
    posterior: Posterior
    node_indices: Tensor  # [node_count]: the index in `posterior` of each node of the new network, or -1
    terms: list[str]
    details: dict[str, Any]


class FittedPosterior(NamedTuple):
    posterior: Posterior  # its first fit is the reported one
    details: dict[str, Any]


class FitProcedure(NamedTuple):
    """The inputs of one call of `LPCM.fit`."""

    network: Network
    config: FitConfig
    starts: int | Auto
    generator: torch.Generator
    progress: ProgressCallback
    checkpoint: Checkpoint

    def _count_starts(self, dim: int) -> int:
        """Higher dimensions have fewer local optima, so they get fewer starts for the same time."""
        if self.starts != "auto":
            return self.starts
        plane_count = min(MAX_AUTO_PAIRS_PER_STEP // count_pairs_per_step(self.network), MAX_AUTO_START_COUNT)
        return max(2 * plane_count // max(dim, 2), 1)

    def _select(self, space: SearchSpace) -> Selection:
        def select() -> tuple[Selection, list[int]]:
            selection = select_settings(self.network, space, self.config, self.generator, self.progress)
            return selection, self.generator.get_state().tolist()

        values, generator_state = self.checkpoint.get_or_compute("selection", select)
        self.generator.set_state(torch.tensor(generator_state, dtype=torch.uint8, device="cpu"))  # as if it had run
        return Selection(*values)  # a checkpoint returns a list

    def _fit_starts(
        self,
        selection: Selection,
        group_counts: list[int],
        config: FitConfig,
        initial_values: InitialValues | None = None,
    ) -> FitResult:
        return fit_batch(
            [self.network],
            selection.dim,
            group_counts,
            config._replace(effect_kind=selection.degree_effects, kl_weight=selection.kl_weight),
            self.generator,
            self.progress,
            self.checkpoint,
            initial_values=initial_values,
        )

    def fit_from_scratch(self, space: SearchSpace) -> FittedPosterior:
        """Select the settings of `space` and fit them. Of the starts with groups, the highest ELBO comes first."""
        selection = self._select(space)
        start_count = self._count_starts(selection.dim)
        # Groups pull uncertain nodes toward their centers. Averaging with starts that have none predicts better.
        ungrouped_count = start_count // STARTS_PER_UNGROUPED_START if space.dim == space.clusters == "auto" else 0
        group_counts = [selection.clusters] * (start_count - ungrouped_count) + [1] * ungrouped_count
        result = self._fit_starts(selection, group_counts, self.config)
        has_all_groups = result.posterior.mixture.is_active[:, -1, 0]
        order = result.elbo.where(has_all_groups, -torch.inf).argsort(descending=True, stable=True)
        posterior = result.posterior.select_fits(order)
        if space.clusters == "auto":
            _merge_indistinct_groups(posterior, self.generator)
        if selection.dim > 2:
            move_posterior(posterior, find_principal_axes(posterior.positions.mean))
        return _describe_fit(result._replace(posterior=posterior, elbo=result.elbo[order]), selection)

    def fit_from_previous(self, previous: PreviousFit) -> FittedPosterior:
        """Continue each start of `previous`. The settings, the axes and the order of starts and groups stay."""
        is_shared = previous.node_indices >= 0
        if not is_shared.any():
            raise LinkprobError("warm_start needs a network that shares a node with the earlier fit; it shares none.")
        selection = Selection(
            dim=previous.posterior.dim,
            kl_weight=previous.details.get("kl_weight", 1.0),  # earlier releases did not save it
            degree_effects=previous.posterior.effect_kind_name,
            clusters=previous.details["clusters"],
            candidates=previous.details["candidates"],
            held_out_losses=previous.details.get("held_out_losses", []),
        )
        start_count = min(previous.posterior.fit_count, self._count_starts(selection.dim))
        source = previous.posterior.select_fits(torch.arange(start_count, device=self.generator.device))
        terms = self.config.covariate_encoder.terms
        values = extend_posterior(source, previous.node_indices, self.network, previous.terms, terms)
        config = shorten_schedule(self.config, is_continued=True)
        result = self._fit_starts(selection, source.mixture.group_counts, config, values)
        positions = result.posterior.positions.mean
        motion = find_procrustes_motion(positions[..., is_shared], values.means.positions[..., is_shared])
        move_posterior(result.posterior, motion)
        return _describe_fit(result, selection)


def _merge_indistinct_groups(posterior: Posterior, generator: torch.Generator) -> None:
    """Groups that BIC found in the pilot's positions can coincide in the fit, and would then split their members."""
    mixture = posterior.mixture
    while mixture.count_distinct_groups() < mixture.group_count:
        merge_closest_groups(mixture, posterior.positions.mean, posterior.positions.variance, generator)
        posterior.update_priors()


def _describe_fit(result: FitResult, selection: Selection) -> FittedPosterior:
    distinct_group_count = result.posterior.mixture.count_distinct_groups()
    is_collapsed = distinct_group_count == 1 and selection.clusters > 1
    details = {
        "dim": selection.dim,
        "degree_effects": selection.degree_effects,
        "kl_weight": selection.kl_weight,
        "clusters": result.posterior.mixture.group_count,
        "distinct_clusters": distinct_group_count,
        "starts": result.posterior.fit_count,
        "elbo": float(result.elbo[0]),
        "steps": result.step_count,
        "converged": result.converged and not is_collapsed,
        "collapsed": is_collapsed,
        "candidates": selection.candidates,
        "held_out_losses": selection.held_out_losses,
    }
    return FittedPosterior(result.posterior, details)

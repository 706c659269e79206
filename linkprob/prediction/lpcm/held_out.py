"""Selection of the dimension, the KL weight and the degree effects on held-out training pairs.

The ELBO cannot select them: its independent factors charge each further dimension far more than the exact posterior
does. Candidates run from the most flexible to the simplest, and some continue from the previous one's fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.metrics.classification import compute_auc_placements
from linkprob.prediction.lpcm.fit import FitConfig, FitResult, fit_observations, shorten_schedule
from linkprob.prediction.lpcm.initialization import get_initial_values
from linkprob.prediction.lpcm.observations import Observations, get_max_controls_per_step, stack_padded
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.training.progress import ProgressCallback, ProgressEvent

PARTITION_COUNT = 8  # a fold holds out one partition of the pairs; small networks use every partition
MAX_PAIRS_PER_STEP = 28_000  # over all folds
MIN_CONTROLS_PER_STEP = 2500  # fewer than in the final fit, since they need only rank the candidates
MAX_HELD_OUT_COUNT = 5000  # of links, and of non-links, in one fold
MIN_HELD_OUT_COUNT = 8  # likewise, over all folds; with fewer, the simplest candidate is selected
# A candidate clearly beats another by a loss that is lower by its standard error, or by a higher AUC.
MIN_LOSS_REDUCTION = 0.01  # relative
MIN_AUC_GAIN = 0.002  # a smaller difference is a tie
MIN_AUC_STANDARD_SCORE = 2
MAX_EXCESS_LOSS = 0.08  # of a continued trial over the lowest, above which a large network skips the plane


class Structure(NamedTuple):
    dim: int
    kl_weight: float
    degree_effects: str  # a key of EFFECT_KINDS

    def configure(self, config: FitConfig) -> FitConfig:
        return config._replace(effect_kind=self.degree_effects, kl_weight=self.kl_weight)


class HeldOutScores(NamedTuple):
    """Each field is an array for the links and one for the non-links."""

    losses: list[np.ndarray]
    placements: list[np.ndarray]  # DeLong's, whose mean is the AUC

    @property
    def loss(self) -> float:
        """The log loss with links and non-links weighted equally, which needs only a sample of the non-links."""
        return float(np.mean([values.mean() for values in self.losses]))

    @property
    def auc(self) -> float:
        return float(self.placements[0].mean())


class Trial(NamedTuple):
    structure: Structure
    scores: HeldOutScores
    result: FitResult


class Fold(NamedTuple):
    """A network in which some pairs are unknown, and those of them whose ends both have an edge in it."""

    network: Network
    links: Tensor  # [2, link_count]
    non_links: Tensor  # [2, non_link_count]


def _create_fold(network: Network, edge_rows: np.ndarray, non_links: Tensor, device: torch.device) -> Fold:
    links = network.space.decode(network.edge_ids[torch.from_numpy(edge_rows)])
    fold_network = network.drop_edges(edge_rows, torch.cat([links, non_links], 1))
    # A node that lost its only edge reveals that it has a held-out one.
    has_edge = fold_network.degrees() > 0
    return Fold(fold_network, *(pairs[:, has_edge[pairs].all(0)].to(device) for pairs in (links, non_links)))


def create_folds(network: Network, seed: int, device: torch.device) -> list[Fold]:
    """Return folds that hold out disjoint pairs, or none if `network` has too few links or non-links."""
    rng = np.random.default_rng(seed)
    pairs_per_step = network.edge_count + get_max_controls_per_step(network, MIN_CONTROLS_PER_STEP)
    fold_count = min(max(MAX_PAIRS_PER_STEP // pairs_per_step, 1), PARTITION_COUNT)
    sample_size = PARTITION_COUNT * MAX_HELD_OUT_COUNT
    edge_rows = rng.permutation(network.edge_count)[:sample_size]
    non_links = network.space.sample_pairs_excluding(network.get_excluded_ids(), sample_size, rng)
    non_links = non_links[:, torch.from_numpy(rng.permutation(non_links.shape[1]))]
    folds = [
        _create_fold(network, edge_rows[index::PARTITION_COUNT], non_links[:, index::PARTITION_COUNT], device)
        for index in range(fold_count)
    ]
    link_count = sum(fold.links.shape[1] for fold in folds)
    non_link_count = sum(fold.non_links.shape[1] for fold in folds)
    return folds if min(link_count, non_link_count) >= MIN_HELD_OUT_COUNT else []


def _compute_balanced_log_odds(
    posterior: Posterior, config: FitConfig, folds: Sequence[Fold], is_link: bool
) -> np.ndarray:
    pairs = stack_padded([fold.links if is_link else fold.non_links for fold in folds])
    log_odds = posterior.predict_log_odds(pairs, config.covariate_encoder.encode_batch(pairs))
    prior_odds = log_odds.new_tensor([[fold.network.edge_count / fold.network.non_link_count] for fold in folds])
    is_padding = pairs[:, 0] == pairs[:, 1]
    return (log_odds - prior_odds.log())[~is_padding].cpu().numpy()


@torch.no_grad()
def score_held_out_pairs(posterior: Posterior, config: FitConfig, folds: Sequence[Fold]) -> HeldOutScores:
    """Score each fold's pairs with its own fit of `posterior`."""
    link_scores = _compute_balanced_log_odds(posterior, config, folds, is_link=True)
    non_link_scores = _compute_balanced_log_odds(posterior, config, folds, is_link=False)
    scores = np.concatenate([link_scores, non_link_scores])
    return HeldOutScores(
        losses=[np.logaddexp(0, -link_scores), np.logaddexp(0, non_link_scores)],
        placements=compute_auc_placements(np.arange(len(scores)) < len(link_scores), scores),
    )


def _compute_standard_error(values: Sequence[np.ndarray], reference: Sequence[np.ndarray]) -> float:
    """Return that of the links' mean paired difference plus the non-links'."""
    return math.sqrt(sum(np.var(first - second) / len(first) for first, second in zip(values, reference, strict=True)))


def _has_lower_loss(scores: HeldOutScores, reference: HeldOutScores) -> bool:
    standard_error = _compute_standard_error(scores.losses, reference.losses) / 2
    return reference.loss - scores.loss > max(standard_error, MIN_LOSS_REDUCTION * reference.loss)


def _has_higher_auc(scores: HeldOutScores, reference: HeldOutScores) -> bool:
    standard_error = _compute_standard_error(scores.placements, reference.placements)
    return scores.auc - reference.auc > max(MIN_AUC_STANDARD_SCORE * standard_error, MIN_AUC_GAIN)


def select_trial(trials: Sequence[Trial]) -> Trial:
    """Return the trial with the highest AUC, among the last, which is the simplest, and those that clearly beat it.

    The loss breaks near ties. Alone it would favor eight dimensions, whose wider factors hedge against the few links
    that no fit expects.
    """
    simplest = trials[-1]
    eligible_trials = [
        trial
        for trial in trials[:-1]
        if _has_lower_loss(trial.scores, simplest.scores) or _has_higher_auc(trial.scores, simplest.scores)
    ]
    eligible_trials.append(simplest)
    min_auc = max(trial.scores.auc for trial in eligible_trials) - MIN_AUC_GAIN
    return min((trial for trial in eligible_trials if trial.scores.auc >= min_auc), key=lambda trial: trial.scores.loss)


def _is_near_lowest_loss(trials: Sequence[Trial]) -> bool:
    return trials[-1].scores.loss <= (1 + MAX_EXCESS_LOSS) * min(trial.scores.loss for trial in trials)


def run_trials(
    folds: Sequence[Fold],
    structures: Sequence[Structure],
    config: FitConfig,
    generator: torch.Generator,
    progress: ProgressCallback,
    *,
    try_without_effects: bool,
) -> tuple[Trial, list[Trial]]:
    """Fit each structure to `folds` with one group, and score the held-out pairs.

    Args:
        structures: In descending order of flexibility. The dimension never rises.
        try_without_effects: Whether to add the selected structure without its degree effects.

    Returns:
        The selected trial, and all of them.
    """
    networks = [fold.network for fold in folds]
    control_count = get_max_controls_per_step(networks[0], MIN_CONTROLS_PER_STEP)
    observations = Observations(
        networks, config.covariate_encoder, generator, poisson=config.poisson, max_control_count=control_count
    )
    trials: list[Trial] = []

    def run_trial(structure: Structure, source: Trial | None) -> None:
        progress(ProgressEvent("comparing dimensions and effects", len(trials), len(structures) + try_without_effects))
        initial_values = None if source is None else get_initial_values(source.result.posterior)
        trial_config = shorten_schedule(structure.configure(config), is_continued=source is not None)
        if source is not None and len(folds) == PARTITION_COUNT:
            # A small network settles within a window, after which only the learning rate's noise falls.
            trial_config = trial_config._replace(tolerance=math.inf)
        result = fit_observations(
            observations, structure.dim, [1] * len(folds), trial_config, generator, initial_values=initial_values
        )
        trials.append(Trial(structure, score_held_out_pairs(result.posterior, config, folds), result))

    for structure in structures:
        if not trials:
            run_trial(structure, None)
        elif structure.dim == trials[-1].structure.dim or (structure.dim > 2 and len(folds) == 1):
            run_trial(structure, trials[-1])
        elif structure.dim > 2 or len(folds) > 1 or _is_near_lowest_loss(trials):
            run_trial(structure, None)  # a projection starts in a poorer local optimum than the spectral layout does
    selected = select_trial(trials)
    if try_without_effects:
        run_trial(selected.structure._replace(degree_effects="none"), selected)
        if not _has_lower_loss(selected.scores, trials[-1].scores):
            selected = trials[-1]
    return selected, trials

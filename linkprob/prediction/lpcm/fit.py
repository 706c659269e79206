"""Maximization of the ELBO for a batch of independent fits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.device import capture_cuda_graph
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.initialization import InitialValues, initialize_from_values, initialize_posterior
from linkprob.prediction.lpcm.membership import MembershipDesign
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.optimizer import ELBOOptimizer
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress

WINDOW_SIZE = 20  # steps between evaluations of the ELBO
PRIOR_UPDATE_INTERVAL = 5
MAX_PLATEAU_COUNT = 4
SHORT_MAX_PLATEAU_COUNT = 2
SHORT_TOLERANCE_FACTOR = 5
# The paper's objective does not penalize the noise in a distance, so without a cap all positions merge into one group.
PAPER_MAX_LOG_STD = -0.3


class FitConfig(NamedTuple):
    """What the fits of one batch share."""

    effect_kind: str  # a key of EFFECT_KINDS
    poisson: bool
    covariate_encoder: CovariateEncoder
    objective: str
    learning_rate: float
    tolerance: float
    max_steps: int
    membership_design: MembershipDesign
    kl_weight: float = 1.0  # the objective is the expected log-likelihood minus this times the KL divergence
    max_plateau_count: int = MAX_PLATEAU_COUNT
    layout_step_count: int = 80  # before the first step on the ELBO
    min_pool_size: int | None = None  # as in `Observations`


class FitResult(NamedTuple):
    posterior: Posterior
    observations: Observations
    elbo: Tensor  # [fit_count]
    step_count: int
    converged: bool


def _build_progress_event(
    posterior: Posterior, step: int, log_likelihood: Tensor, kl: Tensor, learning_rate: float
) -> ProgressEvent:
    """Describe the fit with the highest ELBO."""
    elbo = log_likelihood - kl
    best_fit = int(elbo.argmax())
    metrics = {
        "elbo": float(elbo[best_fit]),
        "log_likelihood": float(log_likelihood[best_fit]),
        "divergence": float(kl[best_fit]),
        "learning_rate": learning_rate,
    }
    positions = posterior.positions.mean[best_fit].detach().T
    groups = posterior.mixture.memberships[best_fit].T
    return ProgressEvent("lpcm", step, metrics=metrics, positions=positions, groups=groups)


def _maximize_elbo(
    posterior: Posterior,
    observations: Observations,
    config: FitConfig,
    generator: torch.Generator,
    progress: ProgressCallback,
    checkpoint: Checkpoint,
) -> FitResult:
    """Halve the learning rate at each plateau: a window whose mean ELBO rises by less than `tolerance` of itself.

    The fit has converged after more than `max_plateau_count` plateaus.
    """
    state = checkpoint.load_object("posterior")
    if state:  # before the optimizer takes the parameters
        posterior.load_state_dict(state["posterior"])
    optimizer = ELBOOptimizer(
        posterior, observations, config.objective, config.learning_rate, generator, config.kl_weight
    )
    update_priors = capture_cuda_graph(posterior.update_priors, generator)
    step = 0
    plateau_count = 0
    previous_mean_elbo = -math.inf
    if state:
        optimizer.optimizer.load_state_dict(state["optimizer"])
        generator.set_state(state["generator"])
        step, observations.pool_step, plateau_count, previous_mean_elbo = state["schedule"]

    def get_state() -> dict[str, object]:
        return {
            "posterior": dict(posterior.state_dict()),
            "optimizer": optimizer.optimizer.state_dict(),
            "generator": generator.get_state(),
            "schedule": [step, observations.pool_step, plateau_count, previous_mean_elbo],
        }

    while True:
        step += 1
        optimizer.step()
        if config.objective == "paper":
            posterior.positions.log_std.data.clamp_(max=PAPER_MAX_LOG_STD)
        if step % PRIOR_UPDATE_INTERVAL == 0:
            update_priors()
        if step % WINDOW_SIZE and step < config.max_steps:
            continue

        log_likelihood = optimizer.pop_mean_objective()
        kl = config.kl_weight * posterior.compute_kl()
        elbo = log_likelihood - kl
        mean_elbo = float(elbo.mean())
        if not math.isfinite(mean_elbo):
            raise LinkprobError(
                f"The LPCM diverged: its ELBO is {mean_elbo} at step {step}. "
                f"Lower {format_setting('model.learning_rate', config.learning_rate)}."
            )
        progress(_build_progress_event(posterior, step, log_likelihood, kl, float(optimizer.learning_rate)))
        if mean_elbo - previous_mean_elbo < config.tolerance * abs(mean_elbo):
            plateau_count += 1
            optimizer.learning_rate.div_(2)
        if plateau_count > config.max_plateau_count or step == config.max_steps:
            break
        previous_mean_elbo = mean_elbo
        checkpoint.save_object_if_due("posterior", get_state)
    return FitResult(posterior, observations, elbo, step, converged=plateau_count > config.max_plateau_count)


def shorten_schedule(config: FitConfig, *, is_continued: bool) -> FitConfig:
    """Return the config of a fit that is only compared with others, or that continues from a fit near its optimum."""
    return config._replace(
        learning_rate=config.learning_rate / 2 if is_continued else config.learning_rate,
        tolerance=SHORT_TOLERANCE_FACTOR * config.tolerance,
        max_plateau_count=SHORT_MAX_PLATEAU_COUNT,
        layout_step_count=config.layout_step_count // 2,
    )


def fit_observations(
    observations: Observations,
    dim: int,
    group_counts: Sequence[int],
    config: FitConfig,
    generator: torch.Generator,
    progress: ProgressCallback = ignore_progress,
    checkpoint: Checkpoint | None = None,
    *,
    initial_values: InitialValues | None = None,
) -> FitResult:
    """Run `fit_batch` on `observations` that several batches share."""
    posterior = Posterior(config.effect_kind, config.poisson, config.membership_design)
    if initial_values is None:
        initialize_posterior(posterior, observations, generator, dim, group_counts, config.layout_step_count)
    else:
        initialize_from_values(posterior, initial_values, observations, generator, dim, group_counts)
    checkpoint = checkpoint or Checkpoint(None, generator.device)
    return _maximize_elbo(posterior, observations, config, generator, progress, checkpoint)


def fit_batch(
    networks: Sequence[Network],
    dim: int,
    group_counts: Sequence[int],
    config: FitConfig,
    generator: torch.Generator,
    progress: ProgressCallback = ignore_progress,
    checkpoint: Checkpoint | None = None,
    *,
    initial_values: InitialValues | None = None,
) -> FitResult:
    """Fit one LPCM for each of `group_counts`.

    Args:
        networks: One network for all fits, or one for each fit. They have the same nodes.
        generator: The source of every random draw, which also gives the device.
        initial_values: Where each fit starts. By default, each has its own random initialization.

    Raises:
        LinkprobError: If a fit diverges.
    """
    observations = Observations(
        networks, config.covariate_encoder, generator, poisson=config.poisson, min_pool_size=config.min_pool_size
    )
    return fit_observations(
        observations, dim, group_counts, config, generator, progress, checkpoint, initial_values=initial_values
    )

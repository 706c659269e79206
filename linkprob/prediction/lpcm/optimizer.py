"""The gradient step on the ELBO."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from linkprob.ops.device import get_chunk_size
from linkprob.prediction.lpcm.dense_likelihood import DenseLikelihood
from linkprob.prediction.lpcm.gaussian import Gaussian
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.training.descent import GradientDescent
from linkprob.training.optimizer import FusedAdam, GradientFunction

BETAS = (0.8, 0.95)
LAYOUT_DISTANCE_EPSILON = 1.0  # smooths the distance, so that nodes can pass through one another
# The time that one listed pair takes in a step, in units of one element of a node_count × node_count matrix.
PAIR_COST = 2.0
PAIR_COST_PER_AXIS = 1.25
UNCACHED_ELEMENT_COST = 1.5


def _prefers_matrices(observations: Observations, posterior: Posterior) -> bool:
    pair_cost = observations.pairs.shape[2] * (PAIR_COST + PAIR_COST_PER_AXIS * posterior.dim)
    element_count = observations.node_count**2
    exceeds_cache = posterior.fit_count * element_count > get_chunk_size(observations.pairs.device)
    matrix_cost = element_count * (UNCACHED_ELEMENT_COST if exceeds_cache else 1)
    return observations.reverse is None and matrix_cost <= pair_cost


def _list_parameters(factors: Sequence[Gaussian], means_only: bool) -> list[Tensor]:
    means: list[Tensor] = [factor.mean for factor in factors]
    return means if means_only else means + [factor.log_std for factor in factors]


def _differentiate(
    compute_log_likelihood: Callable[[], Tensor], parameters: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    log_likelihood = compute_log_likelihood()
    return log_likelihood, list(torch.autograd.grad(log_likelihood.sum(), parameters))


@torch.no_grad()
def _compute_dense_layout_gradients(posterior: Posterior, likelihood: DenseLikelihood) -> tuple[Tensor, list[Tensor]]:
    log_likelihood, gradients = likelihood.compute_value_and_gradients(posterior.means, LAYOUT_DISTANCE_EPSILON)
    return log_likelihood, [gradient for gradient in gradients if gradient.numel()]


@torch.no_grad()
def _compute_dense_sampled_gradients(
    posterior: Posterior, likelihood: DenseLikelihood, generator: torch.Generator
) -> tuple[Tensor, list[Tensor]]:
    values = posterior.sample(generator)
    log_likelihood, gradients = likelihood.compute_value_and_gradients(values)
    draws = [draw for draw in values if draw.numel()]
    mean_gradients = [gradient for gradient in gradients if gradient.numel()]
    log_std_gradients = [
        (draw - factor.mean).mul_(gradient).sum_to_size(factor.log_std.shape)
        for factor, draw, gradient in zip(posterior.factors, draws, mean_gradients, strict=True)
    ]
    return log_likelihood, mean_gradients + log_std_gradients


class ELBOOptimizer(GradientDescent):
    """Maximizes a log-likelihood minus each factor's KL divergence. The averaged objective is the log-likelihood.

    Small networks are evaluated as matrices over all pairs. In others, each step loads the next controls.

    Args:
        objective: "sampled" or "paper", or "layout" for the smoothed likelihood at the means, which trains only those.
        generator: The source of the objective's random draws.
        kl_weight: The factor on the KL divergence.
    """

    def __init__(
        self,
        posterior: Posterior,
        observations: Observations,
        objective: str,
        learning_rate: float,
        generator: torch.Generator,
        kl_weight: float = 1.0,
    ) -> None:
        factors = posterior.factors
        parameters = _list_parameters(factors, means_only=objective == "layout")
        self._observations = observations
        self._is_dense = objective != "paper" and _prefers_matrices(observations, posterior)
        compute_likelihood_gradients: GradientFunction
        if self._is_dense:
            likelihood = DenseLikelihood(posterior, observations.networks, observations.covariate_encoder)
            compute_likelihood_gradients = {
                "layout": partial(_compute_dense_layout_gradients, posterior, likelihood),
                "sampled": partial(_compute_dense_sampled_gradients, posterior, likelihood, generator),
            }[objective]
        else:
            compute_log_likelihood = {
                "layout": partial(posterior.compute_plug_in_log_likelihood, observations, LAYOUT_DISTANCE_EPSILON),
                "sampled": partial(posterior.compute_sampled_log_likelihood, observations, generator),
                "paper": partial(posterior.compute_paper_log_likelihood, observations),
            }[objective]
            compute_likelihood_gradients = partial(_differentiate, compute_log_likelihood, parameters)

        def compute_gradients() -> tuple[Tensor, list[Tensor]]:
            log_likelihood, likelihood_gradients = compute_likelihood_gradients()
            with torch.no_grad():
                gradients = [factor.compute_kl_mean_gradient() for factor in factors]
                if objective != "layout":
                    gradients += [factor.compute_kl_log_std_gradient() for factor in factors]
                for gradient, likelihood_gradient in zip(gradients, likelihood_gradients, strict=True):
                    gradient.sub_(likelihood_gradient, alpha=1 / kl_weight)
            return log_likelihood, gradients

        optimizer = FusedAdam(parameters, learning_rate, BETAS)
        super().__init__(optimizer, compute_gradients, (posterior.fit_count,), generator)

    def step(self) -> None:
        if not self._is_dense:
            self._observations.load_next_controls()
        super().step()

    @property
    def learning_rate(self) -> Tensor:
        """A scalar that a schedule changes in place."""
        return self.optimizer.learning_rate

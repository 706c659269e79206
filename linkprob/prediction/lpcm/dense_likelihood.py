"""The likelihood as matrices over all pairs, whose gradient needs no gather or scatter."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.data.network import Network
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.posterior import EFFECT_ENDS, MAX_LOG_RATE, SOURCE, TARGET, LatentValues, Posterior

MIN_SQUARED_DISTANCE = 1e-4  # above the rounding error of a Gram matrix
MIN_OUTCOME_PROBABILITY = 2**-23  # float32's resolution at 1


def _compute_distances(positions: Tensor, epsilon: float) -> Tensor:
    """Return Tensor[fit_count, node_count, node_count] with the square root of each squared distance plus `epsilon`."""
    squared_norms = (positions * positions).sum(1, keepdim=True)
    squared_distances = (squared_norms + (squared_norms.mT + epsilon)).baddbmm_(positions.mT, positions, alpha=-2)
    return squared_distances.clamp_(min=MIN_SQUARED_DISTANCE).sqrt_()


class DenseLikelihood:
    """Holds networks as node_count × node_count matrices. Values have a first dimension over fits or chains.

    Args:
        networks: One network for all values, or one for each. They have the same nodes.
    """

    def __init__(self, posterior: Posterior, networks: Sequence[Network], encoder: CovariateEncoder) -> None:
        device = posterior.positions.mean.device
        space = networks[0].space.to(device)
        pairs = space.decode(torch.arange(space.pair_count, device=device))
        sources, targets = pairs

        def to_matrices(values: Tensor) -> Tensor:
            matrices = values.new_zeros(len(values), space.node_count, space.node_count)
            matrices[:, sources, targets] = values
            return matrices

        outcomes = torch.zeros(len(networks), space.pair_count, dtype=torch.float32, device=device)
        is_known = torch.ones_like(outcomes)
        for index, network in enumerate(networks):
            counts = outcomes.new_tensor(network.weights) if posterior.poisson else 1
            outcomes[index, network.edge_ids.to(device)] = counts
            is_known[index, network.unknown_ids.to(device)] = 0

        self._posterior = posterior
        self._has_effects = bool(posterior.effect_names)
        self._has_reciprocity = encoder.has_reciprocity
        self._outcomes = to_matrices(outcomes)
        self._is_known = to_matrices(is_known)
        design = to_matrices(pad(encoder(pairs), (0, 0, 1, 0), value=1))
        if encoder.has_reciprocity:  # the last term depends on the outcomes
            design[-1] = 0
        self._design = design.flatten(1)
        is_active = [[end in EFFECT_ENDS[name] for name in posterior.effect_names] for end in (SOURCE, TARGET)]
        self._effect_ends = design.new_tensor(is_active)  # [2, effect_count]

    def compute_offsets(self, values: LatentValues) -> Tensor:
        """Return Tensor[chain_count, node_count, node_count] with η but for the distance and any reciprocity."""
        offsets = (values.coefficients[..., 0] @ self._design).unflatten(1, self._outcomes.shape[1:])
        if self._has_effects:
            source_effects, target_effects = (self._effect_ends @ values.effects).unbind(1)
            offsets.add_(source_effects[:, :, None]).add_(target_effects[:, None])
        return offsets

    def compute_node_log_likelihoods(self, offsets: Tensor, node: int, distances: Tensor) -> Tensor:
        """Return Tensor[chain_count, candidate_count] for the pairs of `node`, in a model without reciprocity.

        Args:
            distances: Tensor[chain_count, candidate_count, node_count], from each candidate position of `node`.
        """

        def select_pairs(matrices: Tensor) -> Tensor:
            return torch.stack([matrices[:, node], matrices[:, :, node]], 1)[:, None]

        eta = select_pairs(offsets) - distances[:, :, None]
        log_partitions = self._posterior.compute_log_partition(eta)
        return (select_pairs(self._outcomes) * eta - select_pairs(self._is_known) * log_partitions).sum((2, 3))

    def _compute_dyad_residuals(self, eta: Tensor, reciprocity: Tensor) -> tuple[Tensor, Tensor]:
        """Return the derivatives by each η, and by ρ: statistics given the known outcomes, less their expectations."""
        outcomes = torch.addcmul(eta, reciprocity, self._outcomes.mT).sigmoid_().lerp_(self._outcomes, self._is_known)
        odds = eta.clamp(max=MAX_LOG_RATE).exp_()
        reverse_odds = odds.mT.contiguous()
        mutual_odds = (odds * reverse_odds).mul_(reciprocity.exp())
        link_odds = odds.add_(mutual_odds)
        partitions = reverse_odds.add_(link_odds).add_(1)
        mutual_residuals = (outcomes * outcomes.mT).addcdiv_(mutual_odds, partitions, value=-1)
        residuals = outcomes.addcdiv_(link_odds, partitions, value=-1)
        is_dyad_known = self._is_known.maximum(self._is_known.mT)
        return residuals.mul_(is_dyad_known), mutual_residuals.mul_(is_dyad_known).sum((1, 2)) / 2

    def _compute_residuals(self, eta: Tensor) -> Tensor:
        """Return each known outcome less its expectation. This overwrites `eta`."""
        means = eta.clamp_(max=MAX_LOG_RATE).exp_() if self._posterior.poisson else eta.sigmoid_()
        return torch.addcmul(self._outcomes, self._is_known, means, value=-1, out=means)

    def _backpropagate(self, values: LatentValues, residuals: Tensor, distances: Tensor) -> LatentValues:
        """Return the gradients by `values`, from the derivatives by each η. This overwrites `residuals`."""
        coefficient_gradient = residuals.flatten(1) @ self._design.T
        effect_gradient = values.effects
        if self._has_effects:
            effect_gradient = self._effect_ends.T @ torch.stack([residuals.sum(2), residuals.sum(1)], 1)
        tensions = residuals.div_(distances)
        points = pad(values.positions, (0, 0, 0, 1), value=1)  # the last row sums the tensions
        sums = (points @ tensions).baddbmm_(points, tensions.mT)
        position_gradient = torch.addcmul(sums[:, :-1], values.positions, sums[:, -1:], value=-1)
        return LatentValues(coefficient_gradient[..., None], effect_gradient, position_gradient)

    def compute_gradients(self, values: LatentValues) -> LatentValues:
        """Return the gradient of `Posterior.compute_log_likelihood` by each of `values`."""
        distances = _compute_distances(values.positions, 0)
        eta = self.compute_offsets(values).sub_(distances)
        if not self._has_reciprocity:
            return self._backpropagate(values, self._compute_residuals(eta), distances)
        residuals, reciprocity_gradient = self._compute_dyad_residuals(eta, values.coefficients[:, -1:])
        gradients = self._backpropagate(values, residuals, distances)
        gradients.coefficients[:, -1, 0] = reciprocity_gradient
        return gradients

    def compute_value_and_gradients(
        self, values: LatentValues, distance_epsilon: float = 0
    ) -> tuple[Tensor, LatentValues]:
        """Return Tensor[fit_count] with the log-likelihood, and its gradients, in a model without reciprocity."""
        distances = _compute_distances(values.positions, distance_epsilon)
        eta = self.compute_offsets(values).sub_(distances)
        if self._posterior.poisson:
            terms = self._outcomes * eta
            residuals = self._compute_residuals(eta)
            terms.add_(residuals).sub_(self._outcomes)
        else:  # an outcome has the probability 1 − |residual|
            residuals = self._compute_residuals(eta)
            terms = residuals.abs().neg_().add_(1 + MIN_OUTCOME_PROBABILITY).log_()
        return terms.sum((1, 2)), self._backpropagate(values, residuals, distances)

"""The Fisher information of the likelihood, averaged over the variational posterior, as a quadratic form."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from linkprob.data.network import Network
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.geometry import gather_nodes
from linkprob.prediction.lpcm.posterior import MAX_LOG_RATE, SOURCE, TARGET, LatentValues, Posterior
from linkprob.prediction.lpcm.predictive import compute_link_probabilities
from linkprob.prediction.lpcm.reciprocity import Dyads

MIN_CONTROL_COUNT = 50_000  # a network with fewer non-links uses them all
MIN_PAIR_DRAW_COUNT = 20_000  # a network with fewer pairs repeats them, under independent draws
MAX_REPEAT_COUNT = 32


def _compute_displacements(positions: Tensor, pairs: Tensor) -> Tensor:
    return gather_nodes(positions, pairs[:, SOURCE]) - gather_nodes(positions, pairs[:, TARGET])


def _sample_normal(mean: Tensor, variance: Tensor, shape: torch.Size, generator: torch.Generator) -> Tensor:
    return mean + variance.sqrt() * torch.randn(shape, generator=generator, dtype=mean.dtype, device=mean.device)


def _compute_bernoulli_variances(eta: Tensor) -> Tensor:
    return eta.sigmoid() * (-eta).sigmoid()


class PairSample:
    """Every link of a network, and a uniform sample of its non-links.

    Attributes:
        pairs: Tensor[2, count].
    """

    def __init__(self, network: Network, generator: torch.Generator) -> None:
        rng = np.random.default_rng(generator.initial_seed())
        control_count = max(network.edge_count, MIN_CONTROL_COUNT)
        controls = network.space.sample_pairs_excluding(network.get_excluded_ids(), control_count, rng)
        pairs = torch.cat([network.edge_index, controls], 1)
        self._control_fraction = controls.shape[1] / network.non_link_count if network.non_link_count else 1
        self._repeat_count = min(MIN_PAIR_DRAW_COUNT // max(pairs.shape[1], 1) + 1, MAX_REPEAT_COUNT)
        self._space = network.space
        self._unknown_ids = network.unknown_ids.to(generator.device)
        self.pairs = pairs.repeat(1, self._repeat_count).to(generator.device)

    def compute_weights(self, link_probabilities: Tensor) -> Tensor:
        """Return the inverse of each pair's expected count. Case-control weights would let a few pairs dominate."""
        inclusion_probabilities = link_probabilities + self._control_fraction * (1 - link_probabilities)
        return 1 / (self._repeat_count * inclusion_probabilities)

    def is_reverse_unknown(self, pairs: Tensor) -> Tensor:
        _, is_unknown = search_sorted_keys(self._unknown_ids, self._space.encode(pairs.flip(0)))
        return is_unknown


class PairInformation:
    """The information from a Tensor[2, count] of the pairs of `sample`, each at its own draw of `posterior`."""

    def __init__(
        self,
        posterior: Posterior,
        encoder: CovariateEncoder,
        sample: PairSample,
        pairs: Tensor,
        generator: torch.Generator,
    ) -> None:
        self._posterior = posterior
        self._pairs = pairs[None]
        self._covariates = encoder(pairs)[None]
        _, variances = posterior.compute_displacement_moments(self._pairs)
        mean_displacements = _compute_displacements(posterior.positions.mean, self._pairs)
        displacements = _sample_normal(mean_displacements, variances, mean_displacements.shape, generator)
        distances = displacements.norm(dim=1)
        self._directions = normalize(displacements, dim=1)

        def sample_eta(pairs: Tensor, covariates: Tensor) -> Tensor:
            mean, variance = posterior.compute_offset_moments(pairs, covariates)
            return _sample_normal(mean, variance, distances.shape, generator) - distances

        self._dyads = None
        if encoder.has_reciprocity:
            self._reverse_covariates = encoder(pairs.flip(0))[None]
            self._covariates[:, -1] = self._reverse_covariates[:, -1] = 0
            eta = sample_eta(self._pairs, self._covariates)
            reverse_eta = sample_eta(self._pairs.flip(1), self._reverse_covariates)
            self._dyads = Dyads(eta, reverse_eta, posterior.coefficients.mean[:, -1])
            self._is_reverse_unknown = sample.is_reverse_unknown(pairs)
            eta = self._dyads.compute_marginal_eta()
        else:
            eta = sample_eta(self._pairs, self._covariates)
        self._probabilities = compute_link_probabilities(eta, posterior.poisson)
        self._weights = sample.compute_weights(self._probabilities)
        self._variances = eta.clamp(max=MAX_LOG_RATE).exp() if posterior.poisson else _compute_bernoulli_variances(eta)

    def compute_quadratic_form(self, changes: LatentValues) -> Tensor:
        """Return the sum of vᵀ I v over the vectors v along the first dimension of `changes`."""
        distance_changes = (_compute_displacements(changes.positions, self._pairs) * self._directions).sum(1)

        def compute_eta_changes(pairs: Tensor, covariates: Tensor) -> Tensor:
            offsets = self._posterior.compute_offsets(changes.coefficients, changes.effects, pairs, covariates)
            return offsets - distance_changes

        eta_changes = compute_eta_changes(self._pairs, self._covariates)
        if self._dyads is None:
            return (self._weights * self._variances * eta_changes.square()).sum()

        # A dyad's information is that of y_ab alone, plus that of y_ba given each value of y_ab.
        reverse_changes = compute_eta_changes(self._pairs.flip(1), self._reverse_covariates)
        mutual_changes = reverse_changes + changes.coefficients[:, -1]
        reverse_eta = self._dyads.reverse_eta
        mutual_eta = reverse_eta + self._dyads.reciprocity
        marginal_changes = eta_changes + mutual_eta.sigmoid() * mutual_changes - reverse_eta.sigmoid() * reverse_changes
        marginal_terms = self._variances * marginal_changes.square()
        conditional_terms = torch.lerp(
            _compute_bernoulli_variances(reverse_eta) * reverse_changes.square(),
            _compute_bernoulli_variances(mutual_eta) * mutual_changes.square(),
            self._probabilities,
        )
        terms = marginal_terms.where(self._is_reverse_unknown, (marginal_terms + conditional_terms) / 2)
        return (self._weights * terms).sum()

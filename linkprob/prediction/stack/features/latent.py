"""Features from a latent position cluster model."""

from linkprob.core.features import Features
from linkprob.prediction.stack.features.base import PairBatch, PairFeatureExtractor


class LatentFeatures(PairFeatureExtractor):
    """The LPCM's log-odds at the root-mean-square distance and at the distance between the posterior means."""

    group = "latent"

    def forward(self, inputs: PairBatch) -> Features:
        posterior = inputs.posterior
        pairs = inputs.canonical_pairs[None]
        (offsets,), _ = posterior.compute_offset_moments(pairs, inputs.covariates[None])
        (squared_distances,), (variances,) = posterior.compute_displacement_moments(pairs)
        _, dim, _ = posterior.positions.mean.shape
        distances = squared_distances.sqrt()
        return {
            "latent.expected_log_odds": offsets - (squared_distances + dim * variances).sqrt(),
            "latent.plug_in_log_odds": offsets - distances,
            "latent.distance": distances,
            "latent.log_variance": variances.log(),
        }

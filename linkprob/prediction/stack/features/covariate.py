"""Features from the tables of node and pair covariates."""

from linkprob.core.features import Features
from linkprob.prediction.stack.features.base import PairBatch, PairFeatureExtractor


class CovariateFeatures(PairFeatureExtractor):
    """One standardized feature for each covariate term, such as "covariate.same:office"."""

    group = "covariate"

    def forward(self, inputs: PairBatch) -> Features:
        return {
            f"covariate.{term}": values for term, values in zip(inputs.covariate_terms, inputs.covariates, strict=True)
        }

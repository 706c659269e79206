"""The candidate's logit under logistic regression."""

from torch import Tensor

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.completion.logistic import Logistic
from linkprob.core.features import Features


class LogisticFeatures(ShortlistExtractor):
    """The score of `logistic` with a weight for each pair that co-occurred."""

    group = "logistic"
    structure = "pairs"

    weights: Tensor  # [entry_count]
    bias: Tensor  # [entity_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("weights", "bias")

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return data.use_logistic

    def fit(self, data: SourceData, sources: Sources) -> None:
        model = Logistic(C=sources.settings.logistic_C, pairs_kept="cooccurring", device=sources.device)
        model.fit_as_numbered(data.links)
        self.weights = model.weights.detach()
        self.bias = model.bias.detach()

    def forward(self, shortlist: Shortlist) -> Features:
        weight_sums = shortlist.queries.compute_sum(shortlist.get_pair_values(self.weights))
        return {"logistic.logit": self.bias[shortlist.candidates] + weight_sums}

"""Features from the types of the training links."""

import numpy as np
from torch import Tensor

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.core.features import Features

MAX_TYPE_COUNT = 32  # the rarest types are merged into the last


class LinkTypeFeatures(ShortlistExtractor):
    """Similarity between the link-type distributions of the query and of each candidate."""

    group = "type"

    type_distributions: Tensor  # [entity_count, type_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("type_distributions")

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return data.links.types is not None

    def fit(self, data: SourceData, sources: Sources) -> None:
        links = data.links
        _, inverse, link_counts = np.unique(np.asarray(links.types), return_inverse=True, return_counts=True)
        type_indices = np.argsort(np.argsort(-link_counts))[inverse].clip(max=MAX_TYPE_COUNT - 1)
        counts = np.zeros((sources.entity_count, type_indices.max() + 1))
        np.add.at(counts, (links.members, type_indices[links.get_link_indices()]), 1)
        self.type_distributions = sources.create_tensor(counts / counts.sum(1, keepdims=True).clip(min=1))

    def forward(self, shortlist: Shortlist) -> Features:
        query_distributions = shortlist.queries.compute_mean(self.type_distributions[shortlist.queries.members])
        products = self.type_distributions[shortlist.candidates] * query_distributions[:, None]
        return {"type.dot_product": products.sum(2), "type.bhattacharyya": products.sqrt().sum(2)}

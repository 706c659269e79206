"""Named statistics of each node, which give a feature for each end of a pair."""

from collections.abc import Mapping

import torch
from torch import Tensor

from linkprob.core.features import Features
from linkprob.prediction.stack.features.base import ENDS, PairFeatureExtractor
from linkprob.serialization.json_tensor import decode_json, encode_json


class NodeStatisticsExtractor(PairFeatureExtractor):
    """A group with the features "GROUP.source_NAME" and "GROUP.target_NAME" for each of its statistics."""

    encoded_names: Tensor
    statistics: Tensor  # [name_count, node_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_names", "statistics")

    def set_statistics(self, statistics: Mapping[str, Tensor]) -> None:
        """Store a Tensor[node_count] for each name."""
        self.statistics = torch.stack([values.float() for values in statistics.values()])
        self.encoded_names = encode_json(list(statistics), self.statistics.device)

    def lookup_statistics(self, pairs: Tensor) -> Features:
        names = decode_json(self.encoded_names)
        return {
            f"{self.group}.{end}_{name}": values.index_select(0, nodes)
            for end, nodes in zip(ENDS, pairs, strict=True)
            for name, values in zip(names, self.statistics, strict=True)
        }

"""The adjacency matrices that the features of `stack` share."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import StateModule
from linkprob.prediction.walks import normalize_adjacency


class Graph(StateModule):
    """A network's unweighted edges on a device, without their direction."""

    def __init__(self) -> None:
        super().__init__()
        self.adjacency = CSRMatrix()

    @classmethod
    def from_network(cls, network: Network, device: torch.device) -> Self:
        graph = cls()
        graph.adjacency = CSRMatrix.from_scipy(network.to_scipy(symmetric=True), device)
        return graph

    @property
    def node_count(self) -> int:
        return self.adjacency.row_count

    @cached_property
    def degrees(self) -> Tensor:
        """float32 Tensor[node_count]."""
        return self.adjacency.offsets.diff().float()

    @cached_property
    def normalized_adjacency(self) -> CSRMatrix:
        """Â = D^-½ A D^-½"""
        return normalize_adjacency(self.adjacency)

"""A graph convolutional network, and the example of a `NeuralPredictor`."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from linkprob.core.neural import TrainerSettings
from linkprob.data.network import Network
from linkprob.ops.pair_products import compute_pair_products
from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.graph import Graph
from linkprob.prediction.neural import NeuralPredictor
from linkprob.prediction.node_features import is_related_to_edges
from linkprob.prediction.top_neighbors import scan_rows
from linkprob.validation import Auto, validate_fraction, validate_integer, validate_unless_auto

MIN_AUTO_WIDTH = 32
MAX_AUTO_WIDTH = 256
MAX_AUTO_CELL_COUNT = 6_400_000  # node_count × width
LARGE_NETWORK_STEP_COUNT = 300
CONTENT_LAYER_COUNT = 3
CONTENT_DROPOUT = 0.3
INITIAL_COSINE_SCALE = 8.0
MIXING_SCALE = 0.03  # slows the learning of a full matrix, which would otherwise memorize the edges
GATE_DEGREE = 10
DENSE_SPEEDUP = 20  # of a matrix product over listed pairs, for each score


def select_width(node_count: int) -> int:
    """Return a width that bounds the cost of a training step, which encodes every node."""
    return min(max(MAX_AUTO_CELL_COUNT // node_count // 16 * 16, MIN_AUTO_WIDTH), MAX_AUTO_WIDTH)


class ContentEncoder(nn.Module):
    """Smooths node features over the graph. At the start, a pair's product is the scaled cosine of the results."""

    def __init__(self, width: int, is_symmetric: bool) -> None:
        super().__init__()
        self.mixing = nn.Parameter(torch.zeros(width, width))
        self.affinities = None if is_symmetric else nn.Parameter(torch.zeros(width, width))
        self.own_logits = nn.Parameter(torch.zeros(CONTENT_LAYER_COUNT, width))
        self.channel_offsets = nn.Parameter(torch.zeros(width))
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, graph: Graph) -> list[tuple[Tensor, Tensor]]:
        """Map unit vectors Tensor[node_count, width] to each node's vectors as a source and as a target."""
        hidden = dropout(features, CONTENT_DROPOUT, self.training)
        hidden = hidden.addmm(hidden, self.mixing, alpha=MIXING_SCALE)
        for own_logits in self.own_logits:
            hidden = graph.propagate(hidden).addcmul(hidden, (own_logits - 1).sigmoid())
        hidden = normalize(hidden)
        sources = hidden * ((1 + self.channel_offsets) * self.log_scale.exp() * INITIAL_COSINE_SCALE)
        if self.affinities is None:
            return [(sources, hidden)]
        # Smoothing ignores direction, so which kind of source links to which kind of target needs the own features.
        return [(sources, hidden), (features, features @ self.affinities)]


class GCN(NeuralPredictor, registry_name="gcn"):
    """Passes learned embeddings and any node covariates along the edges, and scores a pair by a bilinear form.

    Node features have channels of their own. The embedding of a node with few edges then counts for less, since it
    would only memorize them.

    Args:
        dim: The width of the embeddings, or "auto" for 256 up to 25,000 nodes and down to 32 above.
        layers: The number of rounds of message passing.
        dropout: The probability of dropping a channel of a node in training.
    """

    _min_gpu_size = 2000
    default_trainer: ClassVar = {"learning_rate": 0.03, "weight_decay": 0.3, "loss": "robust"}
    max_auto_batch_size = 131_072  # every step encodes the whole graph, so small batches would save nothing

    def __init__(
        self,
        dim: int | Auto = "auto",
        layers: int = 2,
        dropout: float = 0.2,
        trainer: TrainerSettings = None,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(trainer=trainer, seed=seed, device=device)
        self.dim = validate_unless_auto(validate_integer, "dim", dim)
        self.layers = validate_integer("layers", layers)
        self.dropout = validate_fraction("dropout", dropout)

    def encode_features(self, network: Network) -> Tensor:
        """Return unit vectors, or no column if the features are unrelated to the edges."""
        components = super().encode_features(network)[:, : select_width(self.space.node_count)]
        if components.shape[1] and is_related_to_edges(components, self.graph, self.create_generator()):
            return normalize(components)
        return components[:, :0]

    def build_modules(self, node_count: int) -> None:
        dim = select_width(node_count) if self.dim == "auto" else self.dim
        covariate_width = int(self.covariate_width)
        content_width = self.node_features.shape[1] - covariate_width
        self.embedding = nn.Embedding(node_count, dim)
        self.feature_projection = nn.Linear(covariate_width, dim) if covariate_width else None
        self.target_projection = nn.Linear(dim, dim) if self.space.directed else nn.Identity()
        self.own_weights = nn.Parameter(torch.full((self.layers, dim), 0.5))
        self.neighbor_weights = nn.Parameter(torch.ones(self.layers, dim))
        # In a channel with a negative weight, opposite values attract. Nodes that link by complementing need that.
        self.channel_weights = nn.Parameter(torch.linspace(1, -1, dim).sign())
        self.node_bias = nn.Parameter(torch.zeros(node_count))
        self.bias = nn.Parameter(torch.zeros(()))
        self.content_encoder = ContentEncoder(content_width, self.space.is_symmetric) if content_width else None

    def _limit_auto_step_count(self, step_count: int) -> int:
        is_large = select_width(self.space.node_count) < MAX_AUTO_WIDTH
        return min(step_count, LARGE_NETWORK_STEP_COUNT) if is_large else step_count

    @cached_property
    def _gates(self) -> Tensor:
        """Tensor[node_count], the weight of each node's own parameters."""
        degrees = self._whole_graph.degrees
        return (
            torch.ones_like(degrees) if self.content_encoder is None else (degrees / (degrees + GATE_DEGREE)).square()
        )

    def encode_nodes(self) -> list[tuple[Tensor, Tensor]]:
        """Return each node's vectors as a source and as a target, for the embeddings and for any features."""
        features = self.node_features.to(self.embedding.weight.dtype)
        hidden: Tensor = self.embedding.weight
        vectors: list[tuple[Tensor, Tensor]] = []
        covariate_width = 0 if self.feature_projection is None else self.feature_projection.in_features
        if self.content_encoder is not None:
            vectors = self.content_encoder(features[:, covariate_width:], self.graph)
            hidden = hidden * self._gates[:, None]
        if self.feature_projection is not None:
            hidden = hidden + self.feature_projection(features[:, :covariate_width])
        for own_weight, neighbor_weight in zip(self.own_weights, self.neighbor_weights, strict=True):
            hidden = own_weight * hidden + neighbor_weight * self.graph.propagate(hidden)
        hidden = dropout(hidden, self.dropout, self.training)
        return [*vectors, (hidden * self.channel_weights, self.target_projection(hidden))]

    @cached_property
    def _node_vectors(self) -> list[tuple[Tensor, Tensor]]:
        return self.encode_nodes()

    def forward(self, pairs: Tensor) -> Tensor:
        vectors = self.encode_nodes() if self.training else self._node_vectors
        products = sum(compute_pair_products(sources, targets, pairs) for sources, targets in vectors)
        return products + (self.node_bias * self._gates)[pairs].sum(0) + self.bias

    def _score_all_targets(self, sources: Tensor) -> Tensor:
        """Return `forward` as Tensor[source_count, node_count], by matrix products."""
        side = self.space.side
        products = sum(left[sources] @ right.T for left, right in self._node_vectors)
        if side is not None and side[sources].any():  # such a source is the second end of its pairs
            reversed_products = sum(right[sources] @ left.T for left, right in self._node_vectors)
            products = torch.where(side[sources, None], reversed_products, products)
        biases = self.node_bias * self._gates
        return (products + biases[sources, None] + biases + self.bias).float()

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        is_sparse = allowed.max_pair_count * DENSE_SPEEDUP < allowed.query_count * allowed.node_count
        if is_sparse or type(self).forward is not GCN.forward:  # a subclass may score otherwise
            return super()._iterate_top_neighbors(allowed, k)
        return scan_rows(allowed, k, self._score_all_targets)

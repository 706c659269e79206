"""Features from what the nodes contain: words, embeddings or a wide table."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from linkprob.core.features import Features
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.pair_products import compute_pair_products
from linkprob.prediction.stack.features.base import FitContext, PairBatch
from linkprob.prediction.stack.features.node_statistics import NodeStatisticsExtractor
from linkprob.prediction.stack.shared_columns import sum_shared_columns

COARSE_WIDTH = 32
LINKED_WIDTH = 96
STEP_COUNTS = (0, 1, 2, 4)  # of smoothing over the graph
COMPARED_STEP_COUNTS = ((0, 0), (1, 1), (2, 2), (4, 4), (0, 1), (1, 0), (0, 2), (2, 0))  # at the source and the target
ANCHOR_COUNT = 2048
NEAREST_ANCHOR_COUNTS = (2, 8, 64)
EPSILON = 1e-3


def _fit_linked_projection(vectors: Tensor, adjacency: CSRMatrix) -> tuple[Tensor, Tensor]:
    """Find the directions along which linked nodes correlate, by a regularized canonical correlation analysis.

    Returns:
        The projection Tensor[width, at most LINKED_WIDTH], and the sign of each direction's correlation.
    """
    covariance = (vectors.T @ vectors).double()
    variances, axes = torch.linalg.eigh(covariance)
    whitening = axes * (variances + variances.mean()).rsqrt()
    link_covariance = (vectors.T @ adjacency.matmul(vectors)).double()
    correlations, directions = torch.linalg.eigh(whitening.T @ link_covariance @ whitening)
    order = correlations.abs().argsort(descending=True, stable=True)[:LINKED_WIDTH]
    projection = whitening @ (directions * correlations.abs().sqrt())[:, order]
    return projection.float(), correlations[order].sign().float()


def _compute_anchor_cosines(embeddings: Tensor, generator: torch.Generator) -> dict[int, Tensor]:
    """Return each node's mean cosine to its nearest few of a random sample of the other nodes, by their number."""
    node_count = len(embeddings)
    device = embeddings.device
    anchors = torch.randperm(node_count, generator=generator, device=device)[:ANCHOR_COUNT]
    anchor_embeddings = embeddings[anchors].T
    top_cosines = []
    for nodes in torch.arange(node_count, device=device).split(get_chunk_size(device) // ANCHOR_COUNT):
        cosines = (embeddings[nodes] @ anchor_embeddings).masked_fill_(nodes[:, None] == anchors, 0)
        top_cosines.append(cosines.topk(min(max(NEAREST_ANCHOR_COUNTS), len(anchors))).values)
    sorted_cosines = torch.cat(top_cosines)
    return {count: sorted_cosines[:, :count].mean(1) for count in NEAREST_ANCHOR_COUNTS}


class ContentFeatures(NodeStatisticsExtractor):
    """Cosines between the two nodes' features, before and after smoothing over the graph.

    There are three views: all principal components ("fine"), the first ones ("coarse"), and the directions along
    which linked nodes correlate ("linked"). In "fine_cosine_0_2", the target's vector is smoothed by two steps.
    A cosine means less where many nodes are as close, so the "margin" features subtract those of the nearest nodes.
    """

    group = "content"

    components: Tensor  # float16 [node_count, component_count]
    projection: Tensor  # [component_count, linked_width]
    signs: Tensor  # [linked_width]

    def __init__(self) -> None:
        super().__init__()
        self.rows = CSRMatrix()
        self.smoother = CSRMatrix()
        self.declare("components", "projection", "signs")

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.content is not None

    def fit(self, context: FitContext) -> None:
        assert context.content is not None
        graph = context.graph
        self.clear_cache()
        self.rows, self.components = context.content
        scales = (graph.degrees + 1).rsqrt()
        adjacency = graph.adjacency
        self.smoother = adjacency.with_values(scales[adjacency.get_entry_rows()] * scales[adjacency.columns])
        vectors = normalize(self.components.float())
        self.projection, self.signs = _fit_linked_projection(vectors, graph.normalized_adjacency)

        statistics = {"norm": self.components.float().norm(dim=1)}
        for view, smoothed in self._views.items():
            neighbor_sums = adjacency.matmul(smoothed[0])
            statistics[f"{view}_homophily"] = torch.cosine_similarity(smoothed[0], neighbor_sums)
        for count, cosines in _compute_anchor_cosines(self.get_embeddings(), context.generator).items():
            statistics[f"nearest_{count}"] = cosines
        self.set_statistics(statistics)

    def _smooth(self, vectors: Tensor) -> dict[int, Tensor]:
        """Return unit vectors by the number of steps. A step averages over each node and its neighbors."""
        own_weights = 1 / (self.smoother.offsets.diff()[:, None] + 1)
        vectors = normalize(vectors)
        smoothed = {0: vectors}
        for step in range(1, max(STEP_COUNTS) + 1):
            vectors = self.smoother.matmul(vectors).addcmul_(vectors, own_weights)
            if step in STEP_COUNTS:
                smoothed[step] = normalize(vectors)
        return smoothed

    @cached_property
    def _views(self) -> dict[str, dict[int, Tensor]]:
        components = self.components.float()
        return {
            "coarse": self._smooth(components[:, :COARSE_WIDTH]),
            "fine": self._smooth(components),
            "linked": self._smooth(components @ self.projection),
        }

    @cached_property
    def _embeddings(self) -> Tensor:
        sums = [self._views[view][0] + self._views[view][1] + self._views[view][2] for view in ("fine", "linked")]
        return normalize(torch.cat(sums, 1))

    def get_embeddings(self) -> Tensor:
        """Return unit vectors Tensor[node_count, width] that combine each node's features and its neighbors'."""
        return self._embeddings

    @cached_property
    def _signed_vectors(self) -> Tensor:
        return self._views["linked"][0] * self.signs

    @cached_property
    def _coarse_components(self) -> Tensor:
        return self.components[:, :COARSE_WIDTH].float()

    def forward(self, inputs: PairBatch) -> Features:
        pairs = inputs.pairs
        features = self.lookup_statistics(pairs)
        for view, smoothed in self._views.items():
            for source_steps, target_steps in COMPARED_STEP_COUNTS:
                cosines = compute_pair_products(smoothed[source_steps], smoothed[target_steps], pairs)
                features[f"content.{view}_cosine_{source_steps}_{target_steps}"] = cosines

        cosines = compute_pair_products(self._embeddings, self._embeddings, pairs)
        features["content.cosine"] = cosines
        for count in NEAREST_ANCHOR_COUNTS:
            nearest_sums = features[f"content.source_nearest_{count}"] + features[f"content.target_nearest_{count}"]
            features[f"content.margin_{count}"] = cosines - nearest_sums / 2
        # Where unlike nodes link, as across a bipartite network, the correlations are negative.
        features["content.signed_cosine"] = compute_pair_products(self._signed_vectors, self._views["linked"][0], pairs)
        displacements = self._coarse_components[pairs[0]].sub_(self._coarse_components[pairs[1]])
        features["content.log_distance"] = (displacements.norm(dim=1) + EPSILON).log()
        if len(self.rows.values):
            values = self.rows.values
            products = sum_shared_columns(self.rows, pairs, lambda left, right: values[left] * values[right])
            features["content.exact_product"] = products.sign() * products.abs().sqrt()
        return features

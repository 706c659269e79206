"""Features of each end of a pair by itself."""

import torch
from torch import Tensor

from linkprob.core.features import Features
from linkprob.ops.segments import scatter_sum
from linkprob.prediction.neighbors import sum_common_neighbors
from linkprob.prediction.stack.features.base import FitContext, PairBatch
from linkprob.prediction.stack.features.component import compute_component_labels
from linkprob.prediction.stack.features.node_statistics import NodeStatisticsExtractor
from linkprob.prediction.stack.graph import Graph

CENTRALITY_STEP_COUNT = 7
PEELING_ROUND_COUNT = 12
EPSILON = 1e-6


def _compute_counts(context: FitContext) -> dict[str, Tensor]:
    """Return Tensor[node_count] by name. A reciprocal pair of directed edges counts twice in the sums over edges."""
    graph = context.graph
    adjacency = graph.adjacency
    edges = context.network.edge_index.to(context.device)

    def sum_over_edges(values: Tensor) -> Tensor:
        return scatter_sum(edges.flatten(), values.float().repeat(2), graph.node_count)

    triangle_counts = sum_common_neighbors(adjacency, adjacency, edges, torch.ones_like(graph.degrees))
    component_labels = compute_component_labels(context)
    neighbor_degrees = graph.degrees[adjacency.columns]
    counts = {
        "degree": graph.degrees,
        "edge_triangles": sum_over_edges(triangle_counts),  # twice the triangles at the node
        "local_bridges": sum_over_edges(triangle_counts == 0),
        "component_size": component_labels.bincount()[component_labels],
        "max_neighbor_degree": adjacency.reduce_rows("max", neighbor_degrees),
        "mean_neighbor_degree": adjacency.reduce_rows("sum", neighbor_degrees) / graph.degrees.clamp(min=1),
        "inverse_neighbor_degrees": adjacency.reduce_rows("sum", 1 / neighbor_degrees),
    }
    if context.network.directed:
        sources, targets = edges
        counts["out_degree"] = sources.bincount(minlength=graph.node_count)
        counts["in_degree"] = targets.bincount(minlength=graph.node_count)
    return counts


def _compute_unknown_fractions(context: FitContext) -> Tensor:
    """Return each node's fraction of unknown pairs. It is centered, since a fold has more of them at every node."""
    network = context.network
    node_count = context.graph.node_count
    counts = network.space.decode(network.unknown_ids).flatten().bincount(minlength=node_count).to(context.device)
    return (counts - counts.float().mean()) / node_count


def _compute_surroundings(graph: Graph) -> dict[str, Tensor]:
    """Return Tensor[node_count] by name, which describe the graph further from each node."""

    def sum_neighbors(values: Tensor) -> Tensor:
        return graph.adjacency.reduce_rows("sum", values.float()[graph.adjacency.columns])

    degrees = graph.degrees
    log_degrees = degrees.log1p()
    log_degrees -= log_degrees @ degrees / degrees.sum().clamp(min=1)  # centered, since all are lower in a fold
    one_step_means = sum_neighbors(log_degrees) / degrees.clamp(min=1)
    walk_counts = degrees
    for _ in range(CENTRALITY_STEP_COUNT):
        walk_counts = sum_neighbors(walk_counts)
        walk_counts /= walk_counts.mean() + EPSILON
    is_retained = degrees > 0
    depths = torch.zeros_like(degrees)
    for _ in range(PEELING_ROUND_COUNT):  # each round removes the leaves
        depths += is_retained
        is_retained &= sum_neighbors(is_retained) > 1
    return {
        "log_leaf_neighbors": sum_neighbors(degrees == 1).log1p(),
        "max_inverse_neighbor_degree": graph.adjacency.reduce_rows("max", 1 / degrees[graph.adjacency.columns]),
        "one_step_log_degree": one_step_means,
        "two_step_log_degree": sum_neighbors(one_step_means) / degrees.clamp(min=1),
        "log_centrality": (walk_counts + EPSILON).log(),
        "log_depth": depths.log1p(),
        "log_core_neighbors": sum_neighbors(is_retained).log1p(),
    }


class NodeFeatures(NodeStatisticsExtractor):
    """Local statistics of the source and of the target. "log_" stands for log(1 + count)."""

    group = "node"

    def fit(self, context: FitContext) -> None:
        degrees = context.graph.degrees
        counts = _compute_counts(context)
        statistics = {
            **{f"log_{name}": values.float().log1p() for name, values in counts.items()},
            "clustering": counts["edge_triangles"] / (degrees * (degrees - 1)).clamp(min=1),
            "is_isolated": degrees == 0,
            "is_leaf": degrees == 1,
            "unknown_fraction": _compute_unknown_fractions(context),
        }
        self.set_statistics(statistics | _compute_surroundings(context.graph))

    def forward(self, inputs: PairBatch) -> Features:
        return self.lookup_statistics(inputs.pairs)

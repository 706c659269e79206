"""A network's node covariates and node features as dense matrices."""

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.ops.standardizer import Standardizer
from linkprob.prediction.feature_reduction import reduce_features
from linkprob.prediction.graph import Graph

MAX_CATEGORY_COUNT = 64
MAX_COMPONENT_COUNT = 256
PERMUTATION_COUNT = 16
MIN_Z_SCORE = 5


def _encode_column(column: pd.Series) -> list[np.ndarray]:
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        is_missing = ~np.isfinite(values)
        fill_value = 0.0 if is_missing.all() else values[~is_missing].mean()
        return [np.where(is_missing, fill_value, values), is_missing]
    codes, _ = column.factorize()
    frequent_codes = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MAX_CATEGORY_COUNT]
    return [codes == code for code in frequent_codes]


def encode_covariates(network: Network, device: torch.device) -> Tensor:
    """Return standardized float32 Tensor[node_count, feature_count], which has no column without covariates.

    A numeric covariate gives its values and an indicator of missing ones. Any other gives an indicator for each of its
    most frequent values. Constant columns are dropped.
    """
    covariates = [] if network.covariates is None else [column for _, column in network.covariates.items()]
    columns = [values for column in covariates for values in _encode_column(column) if (values != values[0]).any()]
    features = torch.tensor(np.array(columns, dtype=float).reshape(-1, len(network.vocabulary)).T, device=device)
    if not columns:
        return features.float()
    return Standardizer().fit(features, min_std=0.0, constant_scale=0.0)(features).float()


def encode_features(network: Network, generator: torch.Generator) -> Tensor:
    """Return float32 Tensor[node_count, width]: any features' principal components, with a mean variance of 1."""
    if network.features is None:
        return torch.zeros(len(network.vocabulary), 0, dtype=torch.float32, device=generator.device)
    components = reduce_features(network.features, MAX_COMPONENT_COUNT, generator)
    return components / components.square().mean().sqrt()


def align_components(components: Tensor, previous_components: Tensor, previous_rows: Tensor) -> Tensor:
    """Rotate `components` to the basis of an earlier fit, if it is as wide, so that its weights still apply.

    Args:
        previous_rows: Tensor[node_count], each node's row of `previous_components`, or -1.
    """
    if not 0 < components.shape[1] == previous_components.shape[1]:
        return components
    is_shared = previous_rows >= 0
    left, _, right = torch.linalg.svd(components[is_shared].T @ previous_components[previous_rows[is_shared]])
    return components @ (left @ right)


def is_related_to_edges(features: Tensor, graph: Graph, generator: torch.Generator) -> bool:
    """Test whether the features of linked nodes covary, with either sign, more than after a shuffle of the nodes."""
    vectors = torch.nn.functional.normalize(features)
    vectors -= vectors.mean(0)

    def compute_statistic(node_vectors: Tensor) -> Tensor:
        return torch.linalg.matrix_norm(node_vectors.T @ graph.propagate(node_vectors))

    orders = [
        torch.randperm(len(vectors), generator=generator, device=vectors.device) for _ in range(PERMUTATION_COUNT)
    ]
    std, mean = torch.std_mean(torch.stack([compute_statistic(vectors[order]) for order in orders]))
    return bool(compute_statistic(vectors) > mean + MIN_Z_SCORE * std)

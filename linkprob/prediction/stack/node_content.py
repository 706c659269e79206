"""The node features in the form that all folds share. It does not depend on the edges."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.data.network import Network
from linkprob.data.table_encoding import encode_table
from linkprob.ops.csr import CSRMatrix
from linkprob.prediction.feature_reduction import compute_principal_components, normalize_features

MAX_COVARIATE_COLUMN_COUNT = 32  # each covariate term costs a value for each pair in each step of the LPCM
MAX_MEAN_ROW_SIZE = 256  # for exact products of rows


class NodeContent(NamedTuple):
    """A network's normalized features, and their principal components.

    Attributes:
        rows: They keep the rare words that the components lose. The matrix has no entry if the components lose
            nothing, or if the rows are too long to multiply.
        components: float16 Tensor[node_count, component_count].
    """

    rows: CSRMatrix
    components: Tensor


def convert_wide_covariates(network: Network) -> Network:
    """Return `network`, with a table of more than MAX_COVARIATE_COLUMN_COUNT node covariates as features instead."""
    if network.covariates is None or network.covariates.shape[1] <= MAX_COVARIATE_COLUMN_COUNT:
        return network
    matrices = [sparse.csr_array(block.matrix) for block in encode_table(network.covariates).values()]
    if network.features is not None:
        matrices.append(network.features)
    converted = copy.copy(network)
    converted.covariates = None
    converted.features = sparse.hstack(matrices, format="csr") if matrices else None
    return converted


def encode_node_content(network: Network, component_count: int, generator: torch.Generator) -> NodeContent | None:
    """Return None unless the network has features that differ between nodes."""
    if network.features is None:
        return None
    matrix = normalize_features(network.features)
    components = compute_principal_components(matrix, component_count, generator)
    if not components.shape[1]:
        return None
    node_count, feature_count = matrix.shape
    if feature_count <= component_count or matrix.nnz > MAX_MEAN_ROW_SIZE * node_count:
        matrix = sparse.csr_array(matrix.shape, dtype=matrix.dtype)
    return NodeContent(CSRMatrix.from_scipy(matrix, generator.device), components.half())

"""Node features in any accepted form as a sparse matrix."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
lazy import pandas as pd
lazy from scipy import sparse

from linkprob.data.columns import convert_to_array
from linkprob.data.name_matching import index_by_names
from linkprob.data.table_encoding import encode_table, encode_text
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError

type Features = sparse.sparray | np.ndarray | Tensor | pd.DataFrame | pd.Series | Mapping[Name, Any] | Sequence[Any]


class FeatureRows(NamedTuple):
    """Encoded features.

    Attributes:
        matrix: float32 [row_count, feature_count].
        names: The node of each row, or None if the rows are in the order of the nodes.
        notes: How the features were cleaned.
    """

    matrix: sparse.csr_array
    names: list[Name] | None
    notes: list[str]


def _convert_to_csr(values: Any) -> sparse.csr_array:
    if isinstance(values, Tensor) and "sparse" in str(values.layout):
        entries = values.detach().cpu().to_sparse_coo().coalesce()
        values = sparse.coo_array((convert_to_array(entries.values()), entries.indices().numpy()), tuple(values.shape))
    if not sparse.issparse(values):
        try:
            values = convert_to_array(values).astype(np.float32, copy=False)
        except (TypeError, ValueError) as error:
            raise LinkprobError(f"features must be a numeric matrix, a table or text: {error}.") from error
    if values.ndim != 2:
        raise LinkprobError(f"features must have the shape [node_count, feature_count]; got {list(values.shape)}.")
    return sparse.csr_array(values, dtype=np.float32, copy=True)


def _fill_missing_values(matrix: sparse.csr_array) -> list[str]:
    """Replace each NaN with the mean of its column, in place. Return a note if there are any."""
    if np.isinf(matrix.data).any():
        raise LinkprobError("features holds a value that is infinite, or too large for float32.")
    is_missing = np.isnan(matrix.data)
    if not is_missing.any():
        return []
    row_count, column_count = matrix.shape
    missing_columns = matrix.indices[is_missing]
    sums = np.bincount(matrix.indices, np.nan_to_num(matrix.data), column_count)
    present_counts = row_count - np.bincount(missing_columns, minlength=column_count)
    matrix.data[is_missing] = (sums / present_counts.clip(min=1))[missing_columns]
    return [f"replaced {len(missing_columns):,} missing values with the mean of their column"]


def _encode_matrix(values: Any) -> tuple[sparse.csr_array, list[str]]:
    matrix = _convert_to_csr(values)
    matrix.sum_duplicates()
    notes = _fill_missing_values(matrix)
    matrix.eliminate_zeros()
    return matrix, notes


def _encode_numeric_table(table: pd.DataFrame) -> tuple[sparse.csr_array, list[str]]:
    if all(isinstance(dtype, pd.SparseDtype) for dtype in table.dtypes):
        return _encode_matrix(table.sparse.to_coo())
    return _encode_matrix(table.to_numpy(dtype=np.float32, na_value=np.nan))


def _encode_mixed_table(table: pd.DataFrame) -> tuple[sparse.csr_array, list[str]]:
    is_numeric = np.array([dtype.kind in "iufb" for dtype in table.dtypes])
    if is_numeric.all():
        return _encode_numeric_table(table)
    matrices = [sparse.csr_array((len(table), 0), dtype=np.float32)]
    notes: list[str] = []
    if is_numeric.any():
        numbers, notes = _encode_numeric_table(table.loc[:, is_numeric])
        max_magnitudes = abs(numbers).max(0).toarray()
        numbers.data /= max_magnitudes[numbers.indices]  # the scale of an indicator; centering would densify
        matrices.append(numbers)
    matrices += [sparse.csr_array(block.matrix) for block in encode_table(table.loc[:, ~is_numeric]).values()]
    return sparse.hstack(matrices, format="csr", dtype=np.float32), notes


def _encode_cells(cells: pd.Series) -> tuple[sparse.csr_array, list[str]]:
    """Each cell holds a node's text, vector, number or list of categories."""
    present_cells = cells.dropna().tolist()
    if any(isinstance(cell, str) for cell in present_cells):
        return encode_text(cells).matrix, []
    if len(present_cells) == len(cells) and all(_is_numeric_vector(cell) for cell in present_cells):
        return _encode_matrix([convert_to_array(cell) for cell in present_cells])
    return _encode_mixed_table(cells.infer_objects().to_frame("features"))


def _is_numeric_vector(cell: object) -> bool:
    values = convert_to_array(cell)
    return values.ndim == 1 and values.dtype.kind in "iufb" and len(values) > 0


def encode_features(features: Features, vocabulary: Vocabulary, ignore_case: bool = False) -> FeatureRows:
    """Encode the `features` argument of `Network`. Sparse input is never densified.

    Args:
        features: A matrix or a list is in the order of the nodes. A DataFrame, Series or mapping is indexed by node.
        vocabulary: The nodes, whose spelling the names of the result follow.
        ignore_case: Whether an index may differ from the nodes in letter case.
    """
    names = None
    notes: list[str] = []
    if isinstance(features, Mapping):
        features = pd.Series(list(features.values()), pd.Index(list(features), object, tupleize_cols=False), object)
    if isinstance(features, pd.DataFrame):
        table, notes = index_by_names(features, vocabulary, "features", ignore_case)
        names = table.index.tolist()
        matrix, encoding_notes = _encode_mixed_table(table)
    elif isinstance(features, pd.Series):
        cells = features.set_axis(features.index.astype(object)).to_frame("features")  # the values are never the ids
        table, notes = index_by_names(cells, vocabulary, "features", ignore_case)
        names = table.index.tolist()
        matrix, encoding_notes = _encode_cells(table["features"])
    elif isinstance(features, list | tuple) or (isinstance(features, np.ndarray) and features.ndim == 1):
        matrix, encoding_notes = _encode_cells(pd.Series(list(features), dtype=object))
    else:
        matrix, encoding_notes = _encode_matrix(features)
    if not matrix.nnz:
        raise LinkprobError(f"features has no nonzero value and no word; its shape is {list(matrix.shape)}.")
    return FeatureRows(matrix, names, [*notes, *encoding_notes])


def select_feature_rows(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Return the `rows` of `matrix`, with zeros for the row -1."""
    arrays = (matrix.data, matrix.indices, np.append(matrix.indptr, matrix.indptr[-1]))
    return sparse.csr_array(arrays, shape=(matrix.shape[0] + 1, matrix.shape[1]))[rows]

"""Matrix Market files."""

import io

import numpy as np
lazy from scipy import sparse
lazy from scipy.io import mminfo, mmread

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.limits import check_declared_nodes
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.errors import LinkprobError


def _parse_matrix(source: Source) -> sparse.coo_array:
    # Some collections write the banner with one percent sign.
    content = f"%%{source.text.strip().lstrip('% ')}\n".encode()
    row_count, column_count, entry_count, _, value_type, _ = mminfo(io.BytesIO(content))
    node_count = row_count if row_count == column_count else row_count + column_count
    check_declared_nodes(source.path, node_count, len(content))
    # SciPy allocates the declared entries before it reads them.
    if entry_count > 2 * len(content):
        raise ValueError(f"it declares {entry_count:,} entries but has only {len(content):,} bytes.")
    if value_type == "complex":
        raise ValueError("complex values are not weights.")
    return sparse.coo_array(mmread(io.BytesIO(content), spmatrix=False))


def read_matrix(source: Source) -> sparse.coo_array:
    try:
        return _parse_matrix(source)
    except LinkprobError:
        raise
    except (ValueError, OverflowError, IndexError) as error:
        raise LinkprobError(f"Cannot read {source.path} as Matrix Market: {error}") from error


def read_matrix_market(source: Source, settings: ReadSettings) -> EdgeList:
    """A square matrix is directed unless it is symmetric. Any other is bipartite."""
    matrix = read_matrix(source)
    row_count, column_count = matrix.shape
    names = list(map(str, range(1, max(matrix.shape) + 1)))
    bipartite = bool(settings.bipartite) or row_count != column_count
    indices = np.stack(matrix.coords)
    edges = EdgeList.from_matrix(names[:row_count], names[:column_count], indices, matrix.data, bipartite)
    edges.notes.append("Matrix Market")
    return edges

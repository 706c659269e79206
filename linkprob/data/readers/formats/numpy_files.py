"""NumPy files (.npy) and archives (.npz). No pickle is loaded."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
lazy from scipy import sparse

from linkprob.data.readers.limits import check_declared_nodes, check_decompressed_size, translate_memory_error
from linkprob.errors import LinkprobError

# A sparse matrix is the arrays PREFIXdata, PREFIXindices, PREFIXindptr and PREFIXshape.
_SPARSE_PREFIXES = ("x_", "attr_", "features_")
_DENSE_NAMES = ("x", "features", "attr_matrix", "node_feat", "arr_0")


def is_numpy_file(path: object, suffixes: tuple[str, ...] = (".npy", ".npz")) -> bool:
    return isinstance(path, str | os.PathLike) and Path(path).suffix.lower() in suffixes


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        with translate_memory_error(path):
            yield
    except LinkprobError:
        raise
    except (OSError, ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise LinkprobError(f"Cannot read {path} as a NumPy archive or array: {error}") from error


def list_arrays(path: Path) -> list[str]:
    with translate_errors(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def read_array(path: Path, name: str) -> np.ndarray:
    """Read one array of an archive."""
    with translate_errors(path), zipfile.ZipFile(path) as archive:
        member = archive.getinfo(f"{name}.npy")
        check_decompressed_size(path, member.file_size, path.stat().st_size, "Save it without compression.")
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


def _read_sparse_matrix(path: Path, names: list[str]) -> sparse.sparray | None:
    prefix = "" if "format" in names else next((key for key in _SPARSE_PREFIXES if f"{key}indptr" in names), None)
    if prefix is None:
        return None
    shape = tuple(read_array(path, f"{prefix}shape").tolist())
    check_declared_nodes(path, shape[0], path.stat().st_size)
    if prefix:
        arrays = tuple(read_array(path, prefix + name) for name in ("data", "indices", "indptr"))
        matrix = sparse.csr_array(arrays, shape)
    else:
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        check_decompressed_size(path, byte_count, path.stat().st_size, "Save it without compression.")
        matrix = sparse.load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's routines trust the indices
    return matrix


def read_feature_matrix(path: Path) -> sparse.sparray | np.ndarray:
    """Read a .npy file, a file of `scipy.sparse.save_npz`, or the feature matrix in an archive of several arrays."""
    with translate_errors(path):
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r", allow_pickle=False)
        names = list_arrays(path)
        if (matrix := _read_sparse_matrix(path, names)) is not None:
            return matrix
    candidates = names if len(names) == 1 else [name for name in _DENSE_NAMES if name in names]
    if not candidates:
        raise LinkprobError(
            f"{path} has no feature matrix. Name it x, or save its sparse parts as x_data, x_indices, x_indptr and "
            f"x_shape. Arrays: {', '.join(names) or 'none'}."
        )
    return read_array(path, candidates[0])

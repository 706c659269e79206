"""A NumPy archive of edges, or of a benchmark's fixed split: train_pos, valid_pos, valid_neg, test_pos and test_neg."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.formats.numpy_files import is_numpy_file, list_arrays, read_array
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike


def is_archive(path: object) -> bool:
    return is_numpy_file(path, (".npz",))


def is_split_archive(path: object) -> bool:
    """Whether `path` is an archive, and not one that only holds a whole network as the array edges."""
    if not is_archive(path):
        return False
    archive_path = Path(str(path)).expanduser()
    names = list_arrays(archive_path) if archive_path.is_file() else []
    return "edges" not in names or "train_pos" in names or "test_pos" in names


def read_arrays(path: PathLike, names: Sequence[str], optional_names: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """Read the arrays of node ids `names` from a .npz file, and `optional_names` too if it has any of them."""
    path = Path(path).expanduser()
    stored_names = list_arrays(path)
    if set(optional_names) & set(stored_names):
        names = [*names, *optional_names]
    if missing_names := [name for name in names if name not in stored_names]:
        raise LinkprobError(f"{path} has no array {missing_names[0]}. Arrays: {', '.join(stored_names) or 'none'}.")
    arrays = {name: read_array(path, name) for name in names}
    for name, array in arrays.items():
        if array.dtype.kind not in "iuU":
            raise LinkprobError(f"{path}: {name} must hold integers or text; got the dtype {array.dtype}.")
    return arrays


def read_training_edges(path: PathLike, settings: ReadSettings) -> EdgeList:
    """Read train_pos or edges. Nodes are in the order of their ids, which become text like the names of any file."""
    settings.reject_inapplicable(("directed", "bipartite"), f"{path}, which is a NumPy archive")
    name = "train_pos" if is_split_archive(path) else "edges"
    pairs = read_arrays(path, [name])[name]
    if pairs.shape[1:] != (2,) or not len(pairs):
        raise LinkprobError(f"{path}: {name} must have the shape [edge_count, 2]; got {list(pairs.shape)}.")
    node_ids, node_indices = np.unique(pairs.ravel(), return_inverse=True)
    vocabulary = Vocabulary(list(map(str, node_ids.tolist())))
    return EdgeList(vocabulary, node_indices.reshape(-1, 2).T, notes=[f"the edges in the array {name}"])

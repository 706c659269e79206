"""Benson's format: NAME-nverts.txt and NAME-simplices.txt, with optional times and node labels."""

import re
from pathlib import Path

import numpy as np
lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.names import disambiguate_labels
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source, open_source
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError

FILE_NAME = r"(?:nverts|simplices)\.txt"


def _get_sibling_path(source: Source, part: str) -> Path:
    name = re.sub(r"(?i)(.*)(?:nverts|simplices)", rf"\g<1>{part}", source.path.name)
    return source.path.with_name(name)


def _read_numbers(path: Path, dtype: type) -> np.ndarray:
    tokens = open_source(path).text.split()
    try:
        return np.array(tokens, dtype=dtype)
    except (ValueError, OverflowError) as error:
        raise LinkprobError(f"{path} must hold one number a line: {error}.") from error


def _read_labels(path: Path, ids: list[str], encoding: str | None) -> list[str]:
    rows = [line.split(maxsplit=1) for line in open_source(path, encoding).text.split("\n")]
    labels = {row[0]: row[1].strip() for row in rows if len(row) == 2}
    return disambiguate_labels([labels.get(node_id, node_id) for node_id in ids], ids)


def read_simplices(source: Source, settings: ReadSettings) -> LinkSet:
    sizes_path = _get_sibling_path(source, "nverts")
    sizes = _read_numbers(sizes_path, np.int64)
    members = _read_numbers(_get_sibling_path(source, "simplices"), np.int64)
    if sizes.sum() != len(members) or (sizes < 0).any():
        raise LinkprobError(f"{sizes_path} adds up to {sizes.sum():,} members; the simplices have {len(members):,}.")
    ids, members = np.unique(members, return_inverse=True)
    names = list(map(str, ids.tolist()))
    labels_path = _get_sibling_path(source, "node-labels")
    if labels_path.exists():
        names = _read_labels(labels_path, names, settings.encoding)
    times_path = _get_sibling_path(source, "times")
    times = _read_numbers(times_path, float) if times_path.exists() else None
    links = LinkSet.from_indices(
        Vocabulary(list(names)), members, sizes, times, ids=pd.RangeIndex(1, len(sizes) + 1, name="line")
    )
    links.notes.insert(0, "nverts and simplices files")
    return links

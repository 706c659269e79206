"""Reading node features: a table with ids, or a matrix whose rows are in the order of the nodes."""

import os
from collections.abc import Sequence
from pathlib import Path

from linkprob.data.feature_matrix import FeatureRows, Features, encode_features
from linkprob.data.name_matching import MatchedTable
from linkprob.data.readers.detection import MATRIX_MARKET, detect_format
from linkprob.data.readers.formats.matrix_market import read_matrix
from linkprob.data.readers.formats.numpy_files import is_numpy_file, read_feature_matrix
from linkprob.data.readers.limits import translate_memory_error
from linkprob.data.readers.settings import format_remedy
from linkprob.data.readers.side_tables import read_keyed_table
from linkprob.data.readers.source import Source, open_source
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike


def _read_prefixed_table(
    source: Source, vocabulary: Vocabulary, prefixes: Sequence[str], ignore_case: bool
) -> MatchedTable:
    """Where both kinds of node use the same ids, the name of the id column says which kind a table describes."""
    names = list(map(str, vocabulary.names))
    bare_names = [name.removeprefix(prefix) for prefix in prefixes if prefix for name in names]
    table, notes = read_keyed_table(source, Vocabulary.from_names([*names, *bare_names]), ignore_case)
    prefix = f"{table.index.name} "
    if prefix in prefixes:
        table = table.rename(index=lambda name: prefix + str(name).removeprefix(prefix))
    return MatchedTable(table, notes)


def _number_rows(row_count: int, vocabulary: Vocabulary, starts_at_zero: bool) -> list[Name]:
    """The names of a matrix's rows, if the nodes are numbered from 0 or from 1."""
    numberings = [list(map(str, range(start, start + row_count))) for start in (0, 1)]
    candidates = [names for names in numberings if set(vocabulary.names) <= set(names)]
    if len(candidates) == 1 or (candidates and starts_at_zero):
        return list(candidates[0])
    problem = (
        "may be numbered from 0 or from 1"
        if candidates
        else f"are not their numbers, as {vocabulary.names[-1]!r} shows"
    )
    raise LinkprobError(
        f"features has {row_count:,} rows without names, and the nodes {problem}. "
        f"List the node of each row in a file, and add {format_remedy(nodes='FILE')}."
    )


def _read_file(
    path: PathLike, vocabulary: Vocabulary, prefixes: Sequence[str], ignore_case: bool
) -> tuple[Features, list[str]]:
    if is_numpy_file(path):
        return read_feature_matrix(Path(path).expanduser()), []
    source = open_source(path)
    if detect_format(source) is MATRIX_MARKET:
        return read_matrix(source), []
    return _read_prefixed_table(source, vocabulary, prefixes, ignore_case)


def read_features(
    features: PathLike | Features,
    vocabulary: Vocabulary,
    *,
    listed_nodes: list[str] | None,
    prefixes: Sequence[str],
    ignore_case: bool,
    starts_at_zero: bool,
) -> FeatureRows:
    """Read and encode node features, and name the node of each row.

    Args:
        features: A file, or any value that `Network` takes.
        vocabulary: The network's nodes.
        listed_nodes: The nodes of the file `nodes`, which the rows of a matrix follow.
        prefixes: What the reader prepended to the names of the two kinds of node.
        ignore_case: Whether a table's ids may differ from the nodes in letter case.
        starts_at_zero: Whether the network's format numbers its nodes from 0.
    """
    notes: list[str] = []
    if isinstance(features, str | os.PathLike):
        with translate_memory_error(features):
            features, notes = _read_file(features, vocabulary, prefixes, ignore_case)
    rows = encode_features(features, vocabulary, ignore_case)
    names = rows.names
    if names is None:
        if listed_nodes:
            names = Vocabulary.from_names(listed_nodes).names
        else:
            names = _number_rows(rows.matrix.shape[0], vocabulary, starts_at_zero)
        notes.append(f"the first row is node {names[0]!r}")
    return FeatureRows(rows.matrix, names, [*notes, *rows.notes])

"""The accepted forms of a fixed split's test or validation pairs, and their conversion to one form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import convert_to_array
from linkprob.errors import LinkprobError
from linkprob.evaluation.supplied_pairs import parse_labels

type PairData = np.ndarray | Tensor | pd.DataFrame | Sequence[object]


class LabeledPairs(NamedTuple):
    """Positive and negative pairs, as given: in order, and with any repeats.

    Attributes:
        positives: Names [positive_count, 2].
        negatives: Names [negative_count, 2].
        query_indices: [negative_count], the index of each negative's positive, or None if negatives are shared.
    """

    positives: np.ndarray
    negatives: np.ndarray
    query_indices: np.ndarray | None = None


def _get_table_pairs(name: str, table: pd.DataFrame, optional_columns: Sequence[str] = ()) -> np.ndarray:
    allowed_columns = ["source", "target", *optional_columns]
    if table.columns.has_duplicates or not {"source", "target"} <= set(table.columns) <= set(allowed_columns):
        raise LinkprobError(
            f"{name} must have the columns source and target, and none but {', '.join(allowed_columns)}; "
            f"got {list(table.columns)}."
        )
    return table[["source", "target"]].to_numpy(dtype=object)


def _convert_names(name: str, pairs: PairData) -> np.ndarray:
    if isinstance(pairs, pd.DataFrame):
        return _get_table_pairs(name, pairs)
    if isinstance(pairs, np.ndarray | Tensor):
        return convert_to_array(pairs)
    return np.array(pairs, dtype=object)  # another dtype would turn numbers beside text into text


def _format_shape(array: np.ndarray) -> str:
    hint = " Transpose an edge_index with .T." if array.ndim == 2 and len(array) == 2 else ""
    return f"{list(array.shape)}.{hint}"


def _combine_pairs(name: str, positives: np.ndarray, negatives: np.ndarray) -> LabeledPairs:
    if positives.shape[1:] != (2,):
        raise LinkprobError(f"{name} must have the shape [positive_count, 2]; got {_format_shape(positives)}")
    if negatives.shape[1:] == (2,):
        return LabeledPairs(positives, negatives)
    if negatives.ndim < 2 or len(negatives) != len(positives) or negatives.shape[2:] not in [(), (2,)]:
        raise LinkprobError(
            f"{name}_negatives must have the shape [negative_count, 2], or for {len(positives)} positives "
            f"[{len(positives)}, negative_count, 2] or [{len(positives)}, negative_count]; "
            f"got {_format_shape(negatives)}"
        )
    query_indices = np.repeat(np.arange(len(positives)), negatives.shape[1])
    if negatives.ndim == 2:  # targets, for the source of each positive
        negatives = np.stack([positives[query_indices, 0], negatives.ravel()], 1)
    return LabeledPairs(positives, negatives.reshape(-1, 2), query_indices)


def _find_query_indices(name: str, queries: pd.Series, labels: np.ndarray) -> np.ndarray:
    query_ids, query_names = queries.factorize()
    if (query_ids < 0).any():
        raise LinkprobError(f"The column query of {name} has {np.count_nonzero(query_ids < 0):,} missing values.")
    positive_counts = np.bincount(query_ids[labels], minlength=len(query_names))
    negative_counts = np.bincount(query_ids[~labels], minlength=len(query_names))
    is_invalid = (positive_counts != 1) | (negative_counts == 0)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise LinkprobError(
            f"Each query of {name} needs one positive and at least one negative; query {query_names.tolist()[index]!r} "
            f"has {positive_counts[index]} and {negative_counts[index]}."
        )
    return np.argsort(query_ids[labels])[query_ids[~labels]]


def _split_labeled_table(name: str, table: pd.DataFrame) -> LabeledPairs:
    pairs = _get_table_pairs(name, table, ["label", "query"])
    labels = parse_labels(table["label"])
    query_indices = _find_query_indices(name, table["query"], labels) if "query" in table.columns else None
    return LabeledPairs(pairs[labels], pairs[~labels], query_indices)


def convert_labeled_pairs(name: str, pairs: PairData, negatives: PairData | None) -> LabeledPairs:
    """Validate the settings `name` and `name`_negatives of `split_fixed_pairs`, which describes their forms."""
    if negatives is not None:
        result = _combine_pairs(name, _convert_names(name, pairs), _convert_names(f"{name}_negatives", negatives))
    elif isinstance(pairs, pd.DataFrame) and "label" in pairs.columns:
        result = _split_labeled_table(name, pairs)
    else:
        raise LinkprobError(f"The {name} pairs have no negatives. Add a column label, or pass {name}_negatives.")
    if not len(result.positives) or not len(result.negatives):
        raise LinkprobError(
            f"The {name} pairs need a positive and a negative; got {len(result.positives):,} positives and "
            f"{len(result.negatives):,} negatives."
        )
    return result

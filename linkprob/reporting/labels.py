"""Entities' labels beside their codes."""

from collections.abc import Sequence
from itertools import islice

lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.data.vocabulary import Name
from linkprob.reporting.tables import format_cell


def format_labeled_names(model: Completer, names: Sequence[Name]) -> str:
    """Return text such as "P1 (tea); P2 (jam)". A name without a label stands alone."""
    labels = model.get_labels(names) or [None] * len(names)
    return format_cell([f"{name} ({label})" if label else name for name, label in zip(names, labels, strict=True)])


def insert_labels(model: Completer, table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `table` with COLUMN_labels after `column`, whose cells are tuples of names, if the model has labels."""
    links = table[column].tolist()
    names = [name for link in links for name in link]
    labels = model.get_labels(names)
    if labels is None:
        return table
    texts = (label or name for name, label in zip(names, labels, strict=True))
    cells = pd.Series([tuple(islice(texts, len(link))) for link in links], table.index, object)
    table = table.copy(deep=False)
    table.insert(table.columns.get_loc(column) + 1, f"{column}_labels", cells)
    return table

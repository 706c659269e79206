"""A file of candidates or exclusions: one list for all queries, or a list for each value of a key column."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linkprob.core.filters import FilterResolver
from linkprob.data.column_kinds import format_category
from linkprob.data.readers.detection import read_grid
from linkprob.data.readers.side_files import read_nodes, read_pairs
from linkprob.data.readers.tables.header import find_header
from linkprob.data.readers.tables.roles import simplify_name
from linkprob.data.readers.tables.table import Table
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.runs.prediction.answer import print_note
from linkprob.runs.prediction.job import PredictionJob

_ZERO_DECIMALS = re.compile(r"^(\d+)\.0+$")
NODE_KEY = "source"
MIN_KNOWN_FRACTION = 0.5  # of a column's cells, for it to count as a column of nodes


def _format_key(value: object) -> str:
    """A column of integers with a missing value is often exported as floats, so "7.0" is the key "7"."""
    return _ZERO_DECIMALS.sub(r"\1", format_category(value))


class FilterFile:
    """The key column has the name of the queries' id or context column. In a network it holds the source nodes.

    The other columns hold names, or values of attributes. A query whose key has no row gets an empty list.
    """

    def __init__(self, setting: str, path: str, job: PredictionJob[Any], resolver: FilterResolver) -> None:
        self._description = format_setting(setting, path)
        self._path = path
        self._job = job
        self._resolver = FilterResolver(resolver.vocabulary, resolver.attributes, resolver.device, "ignore")
        self._grid = read_grid(path)
        self._lists: dict[str, list[Name]] | None = None

    def _compute_known_fraction(self, texts: Sequence[str]) -> float:
        return float(np.mean([text in self._job.names_by_text for text in texts]))

    @cached_property
    def _holds_pairs(self) -> bool:
        columns = range(int(self._grid.sizes.max()))
        fractions = [self._compute_known_fraction(self._grid.sample.get_texts(column)) for column in columns]
        node_column_count = sum(fraction >= MIN_KNOWN_FRACTION for fraction in fractions)
        return isinstance(self._job.model, Predictor) and node_column_count == 2

    def find_key(self, key_names: Collection[str]) -> str | None:
        """Return the first of `key_names` that is a column of this file."""
        if self._holds_pairs:
            return NODE_KEY
        header = list(map(simplify_name, self._grid.get_row(0)))
        return next((name for name in key_names if len(header) > 1 and simplify_name(name) in header), None)

    def _resolve_known_names(self, texts: Sequence[str]) -> list[Name]:
        names_by_text = self._job.names_by_text
        return [names_by_text[text] for text in texts if text in names_by_text]

    def _report_names(self, texts: Collection[str], scope: str) -> None:
        known_count = len(self._job.names_by_text.keys() & texts)
        if not known_count:
            raise LinkprobError(f"{self._description} holds no name that the model knows.")
        unknown_count = len(texts) - known_count
        omission = f" Left out {unknown_count:,} unknown names." if unknown_count else ""
        print_note(f"{self._description}: {known_count:,} names, {scope}.{omission}")

    @cached_property
    def _shared_names(self) -> list[Name]:
        rows = [self._grid.get_row(0)] if len(self._grid) == 1 else []
        texts = rows[0] if rows else read_nodes(self._path, self._job.names_by_text.keys())
        if len(set(texts)) < len(texts) and self._grid.sizes.min() > 1:
            raise LinkprobError(
                f"{self._description} repeats names, as a list for each query would, but none of its columns "
                f"({', '.join(self._grid.get_row(0))}) is the queries' id or context."
            )
        self._report_names(set(texts), "for all queries")
        return self._resolve_known_names(texts)

    def _read_pairs(self) -> tuple[list[str], list[str]]:
        pairs = read_pairs(self._path)
        sources = pairs["source"].tolist()
        targets = pairs["target"].tolist()
        return (sources, targets) if self._job.model.is_directed else (sources + targets, targets + sources)

    def _group_names(self, key: str, keys: Sequence[str], texts: Sequence[str]) -> dict[str, list[Name]]:
        self._report_names(set(texts), f"in a list for each {key}")
        lists: dict[str, list[str]] = {}
        for value, text in zip(keys, texts, strict=True):
            lists.setdefault(_format_key(value), []).append(text)
        return {value: self._resolve_known_names(texts) for value, texts in lists.items()}

    def _match_attributes(self, keys: Sequence[str], conditions: pd.DataFrame) -> dict[str, list[Name]]:
        """Each row's conditions must all hold. Keys with the same rows share one list, which bounds the memory."""
        rows_by_key: dict[str, set[tuple[str, ...]]] = {}
        for value, row in zip(keys, conditions.itertuples(index=False, name=None), strict=True):
            rows_by_key.setdefault(_format_key(value), set()).add(row)
        names_by_rows = {}
        for rows in set(map(frozenset, rows_by_key.values())):
            selections = [{name: cell for name, cell in zip(conditions, row, strict=True) if cell} for row in rows]
            indices = np.unique(np.concatenate(list(map(self._resolver.find_indices, selections))))
            names_by_rows[rows] = self._resolver.vocabulary.decode(indices).tolist()
        return {value: names_by_rows[frozenset(rows)] for value, rows in rows_by_key.items()}

    def _read_lists(self, key: str) -> dict[str, list[Name]]:
        if self._holds_pairs:
            return self._group_names(key, *self._read_pairs())
        table = Table(self._grid, find_header(self._grid, True))
        key_column = table.find_column(key)
        keys = table.body.get_texts(key_column)
        columns = {
            table.names[index]: table.body.get_texts(index) for index in table.data_columns if index != key_column
        }
        if columns.keys() <= set(self._resolver.attributes.columns):
            print_note(f"{self._description}: values of {', '.join(columns)}, for each {key}.")
            return self._match_attributes(keys, pd.DataFrame(columns))
        return self._group_names(key, keys, max(columns.values(), key=self._compute_known_fraction))

    def select(self, keys: Mapping[str, Sequence[object]]) -> list[Name] | list[list[Name]]:
        """Return one list for all queries, or a list for each, whose ids and context are the columns `keys`."""
        key = self.find_key(keys)
        if key is None:
            return self._shared_names
        if key not in keys:
            raise LinkprobError(
                f"{self._description} has a list for each node, so it needs {format_setting('node', 'NAME')} or "
                f"{format_setting('nodes', 'all')}."
            )
        values = list(map(_format_key, keys[key]))
        if self._lists is None:
            self._lists = self._read_lists(key)
            if self._lists.keys().isdisjoint(values):
                print_note(f"{self._description} has no row for the first queries, such as {key} {values[:1]}.")
        no_names: list[Name] = []
        return [self._lists.get(value, no_names) for value in values]

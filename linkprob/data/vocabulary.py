"""Names and their indices."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np
lazy import pandas as pd

from linkprob.errors import LinkprobError, UnknownNameError, format_suggestions

Name = Hashable


def _normalize_name(name: object) -> Name:
    """Return `name` as a value that a model file can store: a string, a number, or a tuple of those."""
    if isinstance(name, np.generic):
        name = name.item()
    if isinstance(name, tuple | list):
        return tuple(map(_normalize_name, name))
    is_nan = isinstance(name, float) and np.isnan(name)
    if is_nan or not isinstance(name, str | int | float):
        raise LinkprobError(f"A name must be text or a number; got {name!r}. Drop missing values first.")
    return name


class Vocabulary:
    """Distinct names in a fixed order."""

    def __init__(self, distinct_names: list[Name]) -> None:
        self.names = distinct_names

    @classmethod
    def from_names(cls, names: Iterable[object]) -> Self:
        """Take the distinct `names` in order of first occurrence."""
        try:
            distinct_names = dict.fromkeys(names)
        except TypeError as error:
            raise LinkprobError(f"A name must be text or a number: {error}.") from error
        return cls([name if type(name) in (str, int) else _normalize_name(name) for name in distinct_names])

    @classmethod
    def from_json(cls, names: list[object]) -> Self:
        """Restore the tuples that JSON has turned into lists."""
        return cls([_normalize_name(name) if type(name) is list else name for name in names])

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: Name) -> bool:
        return name in self._indices

    @cached_property
    def _indices(self) -> dict[Name, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _object_array(self) -> np.ndarray:
        return np.fromiter(self.names, dtype=object, count=len(self.names))

    @cached_property
    def _pandas_array(self) -> pd.api.extensions.ExtensionArray:
        series = pd.Series(self._object_array)
        has_one_type = len(set(map(type, self.names))) == 1
        return (series.infer_objects() if has_one_type else series).array

    def lookup(self, names: Sequence[Name]) -> np.ndarray:
        """Return the index of each name, or -1."""
        try:
            return np.fromiter(map(self._indices.get, names, repeat(-1)), dtype=np.int64, count=len(names))
        except TypeError as error:
            raise LinkprobError(f"A name must be text or a number: {error}.") from error

    def encode(self, names: Sequence[Name]) -> np.ndarray:
        """Return the index of each name. An unknown name raises `UnknownNameError` with close matches."""
        indices = self.lookup(names)
        if (indices < 0).any():
            raise UnknownNameError(self.format_unknown_name(names[int(indices.argmin())]))
        return indices

    def match_types(self, names: Iterable[Name]) -> list[Name]:
        """Return `names` with the known name 7 in place of an unknown "7", and conversely. Files hold only text."""
        names_by_text = {str(name): name for name in self.names}
        return [name if name in self else names_by_text.get(str(name), name) for name in names]

    def format_unknown_name(self, name: Name) -> str:
        return f"Unknown name {name!r}.{format_suggestions(name, self.names)}"

    def decode(self, indices: np.ndarray) -> np.ndarray:
        """Return the names at `indices` as an object array of the same shape."""
        return self._object_array[indices]

    def decode_column(self, indices: np.ndarray) -> pd.api.extensions.ExtensionArray:
        """Return the names at `indices` with the dtype that a DataFrame would infer."""
        return self._pandas_array.take(indices)

    def select(self, indices: np.ndarray) -> Vocabulary:
        return Vocabulary(self.decode(indices).tolist())

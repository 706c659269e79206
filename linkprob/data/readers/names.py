"""Normalization and disambiguation of entity and node names."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkprob.data.name_matching import normalize_spelling
from linkprob.data.readers.settings import format_remedy
from linkprob.data.vocabulary import Vocabulary

_AUTHOR_PLACEHOLDERS = {
    "[no author name available]",
    "[no author id available]",
    "no authors listed",
    "[no authors listed]",
    "[anonymous]",
    "[anonymous],",
    "anonymous",
    "[anon]",
    "[unknown]",
    "others",
    "et al",
    "et al.",
    "...",
    "…",
}


class MergedNames(NamedTuple):
    vocabulary: Vocabulary
    new_indices: np.ndarray  # [old name count]
    notes: list[str]


class KnownNames:
    """A model's entities as text. A file's name matches one however its accents are coded, or also in any case."""

    def __init__(self, names: Collection[str], ignore_case: bool) -> None:
        self.names = frozenset(names)
        self.ignore_case = ignore_case

    def _get_key(self, name: str) -> str:
        return normalize_spelling(name).casefold() if self.ignore_case else normalize_spelling(name)

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {self._get_key(name): name for name in sorted(self.names)}

    def _get_spelling(self, name: str) -> str:
        return name if name in self.names else self._names_by_key.get(self._get_key(name), name)

    def mark(self, names: Sequence[str]) -> np.ndarray:
        """The mask of the `names` that are known."""
        return np.array([self._get_spelling(name) in self.names for name in names], dtype=bool)

    def respell(self, vocabulary: Vocabulary) -> tuple[Vocabulary, np.ndarray]:
        """`vocabulary` with the model's spellings, and the new index of each name."""
        spellings = [self._get_spelling(str(name)) for name in vocabulary.names]
        new_vocabulary = Vocabulary.from_names(spellings)
        return new_vocabulary, new_vocabulary.encode(spellings)


def is_author_placeholder(name: str) -> bool:
    """Whether `name` is what a bibliographic database writes for missing authors."""
    return name.lower() in _AUTHOR_PLACEHOLDERS


def disambiguate_labels(labels: Sequence[str], ids: Iterable[object]) -> list[str]:
    """Append the id to each label that is not unique."""
    counts = Counter(labels)
    return [label if counts[label] == 1 else f"{label} ({id_})" for label, id_ in zip(labels, ids, strict=True)]


def merge_names(vocabulary: Vocabulary, ignore_case: bool | None) -> MergedNames:
    """Merge names that differ only in encoding, and in letter case if `ignore_case`. The first spelling is kept."""
    keys = [normalize_spelling(str(name)) for name in vocabulary.names]
    folded_keys = [key.casefold() for key in keys]
    folded_count = len(set(folded_keys))
    key_count = folded_count if folded_count == len(keys) else len(set(keys))
    notes = []
    if key_count < len(keys):
        notes.append(
            f"merged {len(keys) - key_count:,} spellings that differ only in how an accent, space or ' is coded"
        )
    if case_variant_count := key_count - folded_count:
        variants = f"{case_variant_count:,} names that differ from another only in letter case"
        if ignore_case:
            notes.append(f"merged {variants}")
        elif ignore_case is None:
            notes.append(f"kept {variants}; {format_remedy(ignore_case=True)} merges them")
    if ignore_case:
        keys = folded_keys
        key_count = folded_count
    if key_count == len(keys):
        return MergedNames(vocabulary, np.arange(len(keys)), notes)
    new_indices = Vocabulary.from_names(keys).encode(keys)
    first_indices = np.unique(new_indices, return_index=True)[1]
    return MergedNames(vocabulary.select(first_indices), new_indices, notes)

"""The extractors of one fit, and the saved list of names that selects the ranker's columns."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from torch import Tensor

from linkprob.completion.hybrid.features import EXTRACTOR_CLASSES
from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist, build_shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.core.features import extract_features, stack_features
from linkprob.errors import LinkprobError
from linkprob.ops.module import State, StateModule
from linkprob.serialization.json_tensor import decode_json, encode_json


def get_group(feature_name: str) -> str:
    return feature_name.partition(".")[0]


def get_side_column(feature_name: str) -> str | None:
    """Return the context or attribute column of a feature named "group.feature[column]"."""
    _, bracket, suffix = feature_name.partition("[")
    return suffix.removesuffix("]") if bracket else None


def _get_signal(feature_name: str) -> str:
    group = get_group(feature_name)
    column = get_side_column(feature_name)
    # Attribute columns also act together, through an entity's neighbors, so they are one signal.
    return group.replace("_", " ") if column is None or group == "attributes" else f"{group}: {column}"


class FeatureSet(StateModule):
    """Each extractor is a child module. Loading keeps only those whose groups the saved names use."""

    encoded_names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_names")
        self._create_extractors(EXTRACTOR_CLASSES)  # state migrations run on the children of an unfitted model

    @cached_property
    def names(self) -> list[str]:
        """The feature of each column."""
        return decode_json(self.encoded_names)

    @property
    def extractors(self) -> list[ShortlistExtractor]:
        return [child for child in self.children() if isinstance(child, ShortlistExtractor)]

    def _create_extractors(self, extractor_classes: Iterable[type[ShortlistExtractor]]) -> None:
        self._modules.clear()
        for extractor_class in extractor_classes:
            # The suffix avoids torch's own attributes, such as `type`.
            name = f"{extractor_class.group}_features"
            if name in self._modules:
                raise ValueError(f"{extractor_class.__name__} repeats the group {extractor_class.group!r}.")
            self.add_module(name, extractor_class().to(self.encoded_names.device))

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        super()._load_from_state_dict(state_dict, prefix, *args)
        if not len(self.encoded_names):  # the state is that of an unfitted model
            return
        groups = set(map(get_group, self.names))
        if unknown_groups := sorted(groups - {extractor_class.group for extractor_class in EXTRACTOR_CLASSES}):
            raise LinkprobError(
                f"The model needs the feature groups {unknown_groups}, which this linkprob lacks. Upgrade linkprob."
            )
        self._create_extractors(cls for cls in EXTRACTOR_CLASSES if cls.group in groups)

    def fit(self, data: SourceData, sources: Sources) -> None:
        """Fit the extractors that apply to `data`, and record the names of their features."""
        self._create_extractors(cls for cls in EXTRACTOR_CLASSES if cls.is_applicable(data))
        sample = build_shortlist(sources, sources.cgraph.encode([[]]))
        names = []
        for extractor in self.extractors:
            extractor.fit(data, sources)
            group_names = list(extractor(sample))
            if set(map(get_group, group_names)) != {extractor.group}:
                raise ValueError(
                    f"{type(extractor).__name__} must return features whose names start with '{extractor.group}.'; "
                    f"got {group_names}."
                )
            names += group_names
        self.to(sources.device)
        self.set_names(names)

    def set_names(self, names: list[str]) -> None:
        self.encoded_names = encode_json(names, self.encoded_names.device)
        self.clear_cache()

    def forward(self, shortlist: Shortlist) -> Tensor:
        """Return float32 Tensor[query_count, width, len(names)]."""
        return stack_features(extract_features(self.extractors, shortlist), self.names)

    def _iterate_signal_columns(self) -> Iterator[tuple[int, str, ShortlistExtractor]]:
        extractors = {extractor.group: extractor for extractor in self.extractors}
        for column, name in enumerate(self.names):
            extractor = extractors[get_group(name)]
            if extractor.is_signal:
                yield column, name, extractor

    def get_signal_columns(self, absent_columns: Collection[str] = ()) -> dict[str, list[int]]:
        """Return the columns of each signal that an explanation lists, except those of absent context columns."""
        columns: dict[str, list[int]] = {}
        for column, name, extractor in self._iterate_signal_columns():
            if extractor.group == "attributes" or get_side_column(name) not in absent_columns:
                columns.setdefault(_get_signal(name), []).append(column)
        return columns

    def get_structure_columns(self) -> dict[str, list[int]]:
        """Return the columns of each kind of structure."""
        columns: dict[str, list[int]] = {}
        for column, name, extractor in self._iterate_signal_columns():
            columns.setdefault(extractor.structure or _get_signal(name), []).append(column)
        return columns

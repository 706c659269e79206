"""The choices that all folds of a fit share, so that they have the same features. A warm start keeps them."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
lazy from scipy import sparse

from linkprob.completion.context import TIME, ContextEncoder
from linkprob.completion.hybrid.attributes.index import AttributeIndex
from linkprob.completion.hybrid.attributes.vectors import MAX_COLUMN_COUNT, encode_attributes, weigh_columns
from linkprob.completion.hybrid.context.selection import ContextColumn, select_context_columns
from linkprob.completion.hybrid.examples import Fold, iterate_folds
from linkprob.completion.hybrid.sources import SourceData
from linkprob.data.linkset import LinkSet

MAX_GROWTH = 1.5  # the factor by which the links may grow or shrink before the ranker is trained again


def drop_unused_columns(links: LinkSet, *, use_times: bool, use_types: bool) -> LinkSet:
    links = copy.copy(links)
    if not use_types:
        links.types = None
    if not use_times or links.times is None or not np.ptp(links.times):
        links.times = None
    return links


@dataclass(frozen=True)
class SideInformation:
    """The encoded context and attributes of the training links."""

    links: LinkSet
    context_encoder: ContextEncoder
    device: torch.device

    @cached_property
    def context(self) -> dict[str, np.ndarray]:
        columns = self.context_encoder.encode_links(self.links, torch.device("cpu"))
        return {
            name: values.numpy() for name, values in columns.items() if name != TIME or self.links.times is not None
        }

    @cached_property
    def attribute_vectors(self) -> dict[str, sparse.csr_array]:
        return encode_attributes(self.links)

    @cached_property
    def linked_count(self) -> int:
        return int(np.count_nonzero(self.links.count_entities()))

    @property
    def has_unlinked_entities(self) -> bool:
        return self.linked_count < len(self.links.vocabulary)

    @property
    def schema(self) -> dict[str, Any]:
        """What the links offer, as JSON data."""
        return {
            "context": {name: self.context_encoder.kinds[name] for name in self.context},
            "attributes": sorted(self.attribute_vectors),
            "types": self.links.types is not None,
        }


@dataclass(frozen=True)
class FitPlan:
    """Its fields are JSON data, and are saved with the model.

    Attributes:
        context: The kind of each informative context column.
        attributes: The weight of each informative attribute column.
        schema: All that the links offered.
        ranker_links: The number of links that the ranker was trained with.
        empty_queries: Whether it was also trained on queries without a linked member.
    """

    context: dict[str, str]
    attributes: dict[str, float]
    schema: dict[str, Any]
    ranker_links: int
    empty_queries: bool

    @classmethod
    def create(cls, side: SideInformation, seed: int) -> Self:
        columns = select_context_columns(side.links, side.context, side.context_encoder.kinds, seed)
        weights = weigh_columns(side.links, side.attribute_vectors, seed, side.device)
        has_empty_queries = bool(columns or weights or side.has_unlinked_entities)
        return cls(dict(columns), weights, side.schema, len(side.links), has_empty_queries)

    def list_unused_columns(self) -> list[str]:
        """Return the context and attribute columns that give no feature. Times always give some."""
        context_names = [name for name in self.schema["context"] if name not in {*self.context, TIME}]
        return context_names + [name for name in self.schema["attributes"] if name not in self.attributes]

    def suits(self, side: SideInformation) -> bool:
        """Return whether a ranker that was trained under this plan can serve these links."""
        has_similar_size = 1 / MAX_GROWTH <= len(side.links) / self.ranker_links <= MAX_GROWTH
        return (
            has_similar_size and side.schema == self.schema and (self.empty_queries or not side.has_unlinked_entities)
        )

    def create_folds(self, side: SideInformation, query_count: int, seed: int) -> list[Fold]:
        histories = (side.context[name] for name, kind in self.context.items() if kind == "history")
        return list(iterate_folds(side.links, query_count, np.random.default_rng(seed), next(histories, None)))

    def _index_attributes(self, side: SideInformation) -> AttributeIndex:
        weights = self.attributes
        if not weights and side.has_unlinked_entities:  # similarity is all that can tell those entities apart
            names = list(side.attribute_vectors)[:MAX_COLUMN_COUNT]
            weights = {name: 1 / len(names) for name in names}
        index = AttributeIndex()
        if weights:
            index.fit(side.attribute_vectors, weights, side.linked_count, side.device)
        return index

    def prepare_data(
        self, side: SideInformation, *, use_logistic: bool, set_encoder_settings: Mapping[str, object] | None
    ) -> SourceData:
        links = copy.copy(side.links)
        links.context = None  # it is encoded, and selecting a table's rows for each fold is slow
        read_names = {*self.context, TIME} if "history" in self.context.values() else self.context
        return SourceData(
            links,
            time_span=0.0 if links.times is None else float(np.ptp(links.times)),
            use_logistic=use_logistic,
            set_encoder_settings=set_encoder_settings,
            context={name: values for name, values in side.context.items() if name in read_names},
            context_columns=[ContextColumn(*item) for item in self.context.items()],
            attributes=self._index_attributes(side),
            use_attributes=bool(self.attributes),
            use_empty_queries=self.empty_queries,
        )

"""The state that retrieval, several feature groups and the tail share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.cgraph import CGraph, compute_size_weights, compute_time_weights
from linkprob.completion.ease import compute_ease_weights
from linkprob.completion.hybrid.attributes.index import AttributeIndex
from linkprob.completion.hybrid.context.indexes import ContextIndexes
from linkprob.completion.hybrid.context.selection import ContextColumn
from linkprob.completion.hybrid.named_columns import NamedColumns
from linkprob.completion.hybrid.sparse_scores import truncate_rows
from linkprob.completion.link_index import LinkIndex
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import StateModule
from linkprob.ops.segments import compute_offsets

HALF_LIFE_FRACTIONS = {"short": 0.03, "long": 0.15}  # of the time span
RECENT_COUNT_SCALE = 10
UNLINKED_ROW_SIZE = 128


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """The settings of these names in `Hybrid`."""

    shortlist_size: int
    fusion_offset: float
    neighbor_count: int
    max_links_read: int
    walk_width: int
    step_width: int
    ease_entities: int
    ease_penalty: float
    logistic_C: float


@dataclass(frozen=True)
class SourceData:
    """The links to fit on, with the choices that all folds share so that they have the same features.

    Attributes:
        links: Their times and types are None if they are not used. An entity may be in no link.
        time_span: Of all training links, or 0 without times.
        use_logistic: Whether logistic regression is cheap enough.
        set_encoder_settings: The arguments of `SetEncoder`, or None to do without one.
        context: The encoded columns that are read, with a row for each link.
        context_columns: Those that get an index.
        attributes: Is empty unless the attributes are informative or some entity has no link.
        use_attributes: Whether they are informative, so that linked candidates have features from them.
        use_empty_queries: Whether the ranker also has to answer queries without a linked member.
    """

    links: LinkSet
    time_span: float = 0.0
    use_logistic: bool = True
    set_encoder_settings: Mapping[str, object] | None = None
    context: Mapping[str, np.ndarray] = field(default_factory=dict)
    context_columns: Sequence[ContextColumn] = ()
    attributes: AttributeIndex = field(default_factory=AttributeIndex)
    use_attributes: bool = False
    use_empty_queries: bool = False

    def select(self, rows: np.ndarray) -> SourceData:
        context = {name: values[rows] for name, values in self.context.items()}
        return replace(self, links=self.links.select(rows), context=context)

    @cached_property
    def recency_weights(self) -> dict[str, np.ndarray]:
        """Each link's weight under each half-life. It is empty without times."""
        if self.links.times is None:
            return {}
        return {
            name: compute_time_weights(self.links.times, fraction * self.time_span)
            for name, fraction in HALF_LIFE_FRACTIONS.items()
        }


class Sources(StateModule):
    """Simple models of one set of links. Entities keep the indices that the links give them.

    Attributes:
        log_statistics: log(1 + statistic) for each entity.
    """

    counts: Tensor  # float32 [entity_count]
    link_count: Tensor  # float32 []
    ease_weights: Tensor  # among the most frequent entities
    uses_times: Tensor  # bool []
    uses_attributes: Tensor  # bool []
    link_recency: Tensor  # [distinct_link_count] if `has_times`: the repeats, weighted by the short half-life

    def __init__(self, settings: SourceSettings, device: torch.device) -> None:
        super().__init__()
        self.settings = settings
        self.cgraph = CGraph(device=device)
        self.index = LinkIndex()
        self.log_statistics = NamedColumns()
        self.context = ContextIndexes()
        self.attributes = AttributeIndex()
        self.declare("counts", "link_count", "ease_weights", "uses_times", "uses_attributes", "link_recency")

    @property
    def device(self) -> torch.device:
        return self.cgraph.device

    @property
    def entity_count(self) -> int:
        return len(self.counts)

    @cached_property
    def has_times(self) -> bool:
        return bool(self.uses_times)

    @cached_property
    def has_attributes(self) -> bool:
        """Whether attributes nominate linked candidates."""
        return bool(self.uses_attributes.any())

    @cached_property
    def unlinked_entities(self) -> Tensor:
        return (self.counts == 0).nonzero()[:, 0]

    @cached_property
    def unlinked_neighbors(self) -> CSRMatrix:
        """For each entity, the most similar of the unlinked entities that have it as a neighbor."""
        neighbors = self.attributes.neighbors[self.unlinked_entities]
        rows, order = neighbors.flatten().sort(stable=True)
        matrix = CSRMatrix.from_tensors(
            offsets=compute_offsets(rows.bincount(minlength=self.entity_count)),
            columns=self.unlinked_entities[order // neighbors.shape[1]].int(),
            values=self.attributes.similarities[self.unlinked_entities].take(order),
        )
        return truncate_rows(matrix, UNLINKED_ROW_SIZE)

    @cached_property
    def transitions(self) -> CSRMatrix:
        """The probabilities of a random walk's likeliest steps."""
        return truncate_rows(self.cgraph.pairs, self.settings.step_width)

    @cached_property
    def repeat_weights(self) -> Tensor:
        """Tensor[distinct_link_count], the factor by which its repeats raise a link's similarity."""
        return self.index.repeat_counts**0.25

    def create_tensor(self, values: object) -> Tensor:
        """Return `values` as a float32 tensor on this module's device."""
        return self.cgraph.tensor(values, torch.float32)

    def fit(self, data: SourceData) -> None:
        links = data.links
        self.clear_cache()
        self.cgraph.fit_as_numbered(links)
        self.counts = self.cgraph.counts.float()
        self.link_count = self.create_tensor(len(links))
        index_rows = self.index.build_index(links, self.device)
        self.uses_times = self.cgraph.tensor(links.times is not None)
        if self.has_times:
            self.link_recency = self.create_tensor(np.bincount(index_rows, data.recency_weights["short"]))
        statistics = self._compute_statistics(data)
        self.log_statistics.set_columns(
            {name: self.create_tensor(np.log1p(values.astype(np.float64))) for name, values in statistics.items()}
        )
        frequent_incidence = links.to_scipy()[:, : self.settings.ease_entities]
        self.ease_weights = compute_ease_weights(frequent_incidence, self.settings.ease_penalty, self.device)
        self.context.fit(links, data.context_columns, data.context, self.device)
        self.attributes = data.attributes
        self.uses_attributes = self.cgraph.tensor(data.use_attributes)

    def _compute_statistics(self, data: SourceData) -> dict[str, np.ndarray]:
        links = data.links
        links_by_entity = links.to_scipy().T
        counts = links.count_entities()
        statistics = {
            "count": counts,
            "shared_count": links_by_entity @ (links.sizes > 1),
            "size_weighted_count": links_by_entity @ compute_size_weights(links),
            "mean_link_size": links.sum_link_sizes() / np.maximum(counts, 1),
            "neighbor_count": self.cgraph.pairs.offsets.diff().cpu().numpy(),
            "distinct_link_count": self.index.links.offsets.diff().cpu().numpy(),
        }
        for name, weights in data.recency_weights.items():
            statistics[f"recent_count_{name}"] = RECENT_COUNT_SCALE * (links_by_entity @ weights)
        return statistics

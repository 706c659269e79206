"""The part of every completer that works on entity indices: fitting, encoding, scores in chunks and top-k."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.completion.communities import compute_community_vectors
from linkprob.completion.context import Context, ContextEncoder
from linkprob.completion.queries import PartialLinks, Queries
from linkprob.completion.training_links import TrainingLinks
from linkprob.core.attribute_table import AttributeTable
from linkprob.core.filters import FilterArgument, FilterResolver
from linkprob.core.model import Model
from linkprob.data.column_kinds import ColumnKind, classify_columns, find_label_column
from linkprob.data.linkset import LinkSet
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import State, StateMigration
from linkprob.ops.segments import partition_by_cost
from linkprob.ops.topk import TopK, find_topk
from linkprob.serialization.json_tensor import decode_json, encode_json
from linkprob.training.progress import ProgressCallback, ignore_progress

SPARSE_ENTRY_COST = 8  # the memory of one sparse entry and its indices, in dense scores
UNLINKED_COUNT = 0.1  # the popularity of an entity in no link, so that it can be listed


def concatenate_topk(chunks: Iterable[TopK]) -> TopK:
    """Join the results for consecutive chunks of queries."""
    columns, scores = zip(*chunks, strict=True)
    return TopK(torch.cat(columns), torch.cat(scores))


def _add_side_information(state: State) -> State:
    """Earlier files have no context, attributes or training links."""
    buffers = {name: state["counts"].new_empty(0) for name in ("encoded_context", "encoded_label_column")}
    training_links = dict(TrainingLinks().state_dict(prefix="training_links."))
    return state | buffers | training_links | AttributeTable().get_state("attribute_table")


class TensorCompleter(Model[LinkSet]):
    """Entities are indexed from the most frequent down, and the lower index wins a tie. Models subclass `Completer`.

    Attributes:
        counts: int64 Tensor[entity_count], the number of training links that contain each entity.
        log_scores: Whether scores are on a log scale, so that a softmax normalizes them.
        gives_probabilities: Whether scores are log-probabilities.
        scores_empty_queries: Whether `forward` has an answer to a query without members. If not, it never gets one,
            and each entity scores its fraction of all training memberships (its log, if the scores are logs).
        ranks_unlinked_entities: Whether the vocabulary ends with the entities that have attributes and no link.
        reads_context: Whether `forward` reads `queries.context`. If not, the model stores no value of the context.
    """

    task = "completion"
    data_type = LinkSet
    log_scores: ClassVar[bool] = False
    scores_empty_queries: ClassVar[bool] = False
    ranks_unlinked_entities: ClassVar[bool] = False
    reads_context: ClassVar[bool] = True
    state_migrations: ClassVar[Mapping[int, StateMigration]] = {3: _add_side_information}

    counts: Tensor
    encoded_context: Tensor
    encoded_label_column: Tensor

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.declare("counts", "encoded_context", "encoded_label_column")
        self.attribute_table = AttributeTable()
        self.training_links = TrainingLinks()

    @abstractmethod
    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        """Fit to `links`, whose entity indices are those of `counts` and of later queries."""

    @abstractmethod
    def forward(self, queries: Queries) -> Tensor:
        """Return scores Tensor[query_count, entity_count]; higher is likelier. Those of given members are ignored."""

    def _get_data_size(self, data: LinkSet) -> int:
        return len(data.members)

    def _fit_data(self, data: LinkSet, progress: ProgressCallback) -> None:
        links = data.sort_by_frequency()
        if not len(links.vocabulary):
            raise LinkprobError("There are no links to learn from.")
        if self.ranks_unlinked_entities:
            links = links.add_attribute_entities()
        self._store_attributes(links.get_entity_attributes())
        context_encoder = ContextEncoder.from_links(links, keep_categories=self.reads_context)
        self.training_links.store(links, self.device, keep_context=self.reads_context)
        self.fit_as_numbered(links, progress, context_encoder=context_encoder)

    def _store_attributes(self, attributes: pd.DataFrame | None) -> None:
        """Keep what labels and filters need."""
        if attributes is None:
            return
        groups = classify_columns(attributes).values()
        names = [name for group in groups if group.kind is not ColumnKind.EMBEDDING for name in group.columns]
        self.attribute_table.fit(attributes[names], self.device)
        if (label_column := find_label_column(attributes[names])) is not None:
            self.encoded_label_column = encode_json(str(label_column), self.device)

    def restore_training_links(self) -> LinkSet:
        """Return the links that this model was fitted on, without ids or embeddings.

        They have context only if `reads_context`. A file of an earlier release has no link.
        """
        links = self.training_links.restore(self.vocabulary, self.context_encoder.kinds)
        if columns := {name: self.attribute_table.get_column(name) for name in self.attribute_table.columns}:
            links.attributes = pd.DataFrame(columns, pd.Index(self.entities, tupleize_cols=False)).infer_objects()
        return links

    def fit_as_numbered(
        self,
        links: LinkSet,
        progress: ProgressCallback = ignore_progress,
        *,
        context_encoder: ContextEncoder | None = None,
    ) -> None:
        """Fit with the entity indices of `links`. A model calls this in its `_fit` to fit a completer within it.

        Args:
            context_encoder: The outer model's, if this one is to read the context of its queries.
        """
        self._set_entities(links)
        self.context_encoder = context_encoder or ContextEncoder()
        self.encoded_context = encode_json(self.context_encoder.to_json(), self.device)
        self._fit(links, progress)

    def _set_entities(self, links: LinkSet) -> None:
        self.set_vocabulary(links.vocabulary)
        self.counts = self.tensor(links.count_entities())

    @cached_property
    def context_encoder(self) -> ContextEncoder:
        """The context columns of the training links, "time" included."""
        return ContextEncoder.from_json(decode_json(self.encoded_context) if len(self.encoded_context) else {})

    @cached_property
    def community_vectors(self) -> Tensor | None:
        """`compute_community_vectors` of the training links, or None if no saved link has two members."""
        if not (self.training_links.sizes > 1).any():
            return None
        return compute_community_vectors(self.training_links.restore_members(self.vocabulary), self.device)

    @property
    def entities(self) -> list[Name]:
        """The entities' names, in the order of the columns of `score`."""
        return list(self.vocabulary.names)

    @property
    def entity_count(self) -> int:
        return len(self.counts)

    def encode(
        self,
        partials: PartialLinks,
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> Queries:
        """Return the partial links, their context and their filter as tensors on this model's device."""
        queries = Queries.from_names(partials, self.vocabulary, on_unknown, self.device)
        links = partials if isinstance(partials, LinkSet) else None
        resolver = FilterResolver(self.vocabulary, self.attribute_table, self.device, on_unknown)
        return replace(
            queries,
            context=self.context_encoder.encode(context, queries.query_count, self.device, links),
            entity_filter=resolver.resolve(candidates, exclude, queries.query_count),
        )

    def encode_one(
        self,
        given: Iterable[Name],
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> Queries:
        """`encode` for one query. Its `context` may also be a row of a DataFrame."""
        if context is not None and isinstance(context, pd.Series):
            context = context.to_dict()
        return self.encode([given], on_unknown, context=context, candidates=candidates, exclude=exclude)

    def encode_links(self, links: LinkSet) -> Queries:
        """Return the `links` that `_fit` gets as queries: all their members, with their context."""
        context = self.context_encoder.encode_links(links, self.device)
        return Queries.from_sizes(self.tensor(links.members), self.tensor(links.sizes), context)

    def iterate_scores(self, queries: Queries) -> Iterator[Tensor]:
        """Yield the rows of `score` in chunks of bounded size, each a new Tensor[chunk_size, entity_count]."""
        for chunk in self._split_queries(queries):
            yield chunk.apply_filter(self._score_chunk(replace(chunk, entity_filter=None)))

    def find_topk(self, queries: Queries, k: int) -> TopK:
        """Return each query's best min(k, entity_count) entities. Past its last candidate, the scores are -inf."""
        rows = self._find_forward_rows(queries)
        with self._use_inference_mode():
            if 0 < len(rows) == queries.query_count:
                return self._find_topk(queries, k)
            top = self._find_popular_topk(queries, rows, k)
            if len(rows):
                top.columns[rows], top.scores[rows] = self._find_topk(queries.select(rows), k)
            return top

    def _find_popular_topk(self, queries: Queries, skipped_rows: Tensor, k: int) -> TopK:
        """Return a row for each query, which outside `skipped_rows` is its answer by popularity."""
        popular = find_topk(self._compute_popularity_scores(), k)
        top = TopK(popular.columns.repeat(queries.query_count, 1), popular.scores.repeat(queries.query_count, 1))
        if queries.entity_filter is not None:
            rows = torch.ones_like(queries.sizes).index_fill_(0, skipped_rows, 0).nonzero()[:, 0]
            top.columns[rows], top.scores[rows] = self._find_dense_topk(queries.select(rows), k)
        return top

    def _find_topk(self, queries: Queries, k: int) -> TopK:
        """`find_topk` for at least one query, all of which `forward` answers. An override must apply their filter."""
        return self._find_dense_topk(queries, k)

    def _find_dense_topk(self, queries: Queries, k: int) -> TopK:
        return concatenate_topk(find_topk(scores, k) for scores in self.iterate_scores(queries))

    @property
    def has_log_scale(self) -> bool:
        return self.log_scores or self.gives_probabilities

    def _create_zero_scores(self, queries: Queries) -> Tensor:
        return torch.zeros(queries.query_count, self.entity_count, dtype=torch.float32, device=self.device)

    def _estimate_costs(self, queries: Queries) -> Tensor:
        """Return Tensor[query_count] with about how many values `forward` holds for each query."""
        link_counts = queries.compute_sum(self.counts[queries.members])
        return self.entity_count + SPARSE_ENTRY_COST * link_counts + queries.sizes.square()

    def _split_queries(self, queries: Queries) -> Iterator[Queries]:
        return queries.split(partition_by_cost(self._estimate_costs(queries), 2 * get_chunk_size(self.device)))

    def _find_forward_rows(self, queries: Queries) -> Tensor:
        """Return the indices of the queries that `forward` answers."""
        min_size = 0 if self.scores_empty_queries else 1
        return (queries.sizes >= min_size).nonzero()[:, 0]

    def _compute_popularity_scores(self) -> Tensor:
        """Return Tensor[1, entity_count], the answer to an empty query."""
        counts = self.counts[None].float().clamp(min=UNLINKED_COUNT)
        fractions = counts / counts.sum()
        return fractions.log() if self.has_log_scale else fractions

    def _run_forward(self, queries: Queries) -> Tensor:
        scores = self._compute_scores(queries, (queries.query_count, self.entity_count))
        if self.registry_name is None:  # a user's model may return a view of its state, which masking would overwrite
            scores = scores.clone(memory_format=torch.contiguous_format)
        scores[queries.query_index, queries.members] = -torch.inf
        return scores

    def _score_chunk(self, queries: Queries) -> Tensor:
        rows = self._find_forward_rows(queries)
        if 0 < len(rows) == queries.query_count:
            return self._run_forward(queries)
        scores = self._compute_popularity_scores().repeat(queries.query_count, 1)
        if len(rows):
            scores[rows] = self._run_forward(queries.select(rows))
        return scores

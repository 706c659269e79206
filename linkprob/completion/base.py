"""The base of every model that completes links."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.completion.beam import search_member_sets
from linkprob.completion.context import Context
from linkprob.completion.plausibility import compute_link_scores
from linkprob.completion.queries import PartialLinks, Queries
from linkprob.completion.tables import (
    EntityNames,
    build_beam_table,
    build_completion_table,
    build_link_table,
    get_record_ids,
    select_surprising_links,
)
from linkprob.completion.tensor_base import TensorCompleter
from linkprob.core.filters import FilterArgument
from linkprob.data.linkset import LinkSet
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.serialization.json_tensor import decode_json
from linkprob.training.progress import ProgressCallback, ignore_progress
from linkprob.validation import validate_integer


def _convert_to_link_set(links: PartialLinks) -> LinkSet:
    return links if isinstance(links, LinkSet) else LinkSet(links)


class Completer(TensorCompleter):
    """A subclass implements `_fit` and `forward`. The base adds names, top-k lists, chunking, saving and loading.

    `TensorCompleter` has the class attributes that a subclass may set. The query methods share:

    - `on_unknown`: "error" refuses a name that the model has not seen, and "ignore" drops it.
    - `context`: Values of the training links' context columns and of "time". A dict applies to all queries, and a
      DataFrame has a row for each, in order. A `LinkSet` of partial links brings its own.
    - `candidates` and `exclude`: The entities that may and may not be listed, by names or by attributes, for all
      queries or for each; see `linkprob.core.filters`. They change no score or probability of an allowed entity.
    """

    @cached_property
    def _entity_names(self) -> EntityNames:
        if not len(self.encoded_label_column):
            return EntityNames(self.vocabulary, None)
        return EntityNames(self.vocabulary, self.attribute_table.get_column(decode_json(self.encoded_label_column)))

    def get_labels(self, names: Iterable[Name]) -> list[str | None] | None:
        """Return each entity's label, or None where it has none. Without a label among the attributes, return None."""
        return self._entity_names.get_labels(names)

    def score(
        self,
        partials: PartialLinks,
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> Tensor:
        """Score every entity as the missing member of each partial link.

        Args:
            partials: For each query, the names of its given members.
            on_unknown, context, candidates, exclude: See `Completer`.

        Returns:
            float32 Tensor[query_count, entity_count] in the order of `entities`. Given members get -inf, as
            do the entities that a filter does not allow.
        """
        queries = self.encode(partials, on_unknown, context=context, candidates=candidates, exclude=exclude)
        return torch.cat(list(self.iterate_scores(queries)))

    def complete(
        self,
        given: Iterable[Name],
        k: int = 10,
        missing: int = 1,
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> pd.DataFrame:
        """List the likeliest missing members of one link.

        Args:
            given: The names of the given members.
            k: The maximum number of rows.
            missing: The number of missing members. Above 1, each entity is a tuple of that many names, found by beam
                search, and its score is a log-probability under the normalized scores.
            on_unknown, context, candidates, exclude: See `Completer`.

        Returns:
            The columns entity, label if the attributes have one, score, and probability if the model gives one. The
            best row is first.
        """
        queries = self.encode_one(given, on_unknown, context=context, candidates=candidates, exclude=exclude)
        k = validate_integer("k", k, minimum=0)
        missing_count = validate_integer("missing", missing)
        if missing_count == 1:
            return self._build_completion_table(queries, k, None, include_ranks=False)
        beam = search_member_sets(
            self.iterate_scores, queries, k=k, missing_count=missing_count, log_scores=self.has_log_scale
        )
        return build_beam_table(beam, self._entity_names)

    def complete_many(
        self,
        partials: PartialLinks,
        k: int = 10,
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> pd.DataFrame:
        """`complete` for each partial link, without holding query_count × entity_count scores.

        Args:
            partials: For each query, the names of its given members. A `LinkSet` also brings its ids and context.
            k: The maximum number of rows for each query.
            on_unknown, context, candidates, exclude: See `Completer`.

        Returns:
            The columns query (from 0), id if `partials` is a Series or a `LinkSet` with ids, rank (from 1), and then
            those of `complete`.
        """
        queries = self.encode(partials, on_unknown, context=context, candidates=candidates, exclude=exclude)
        return self._build_completion_table(
            queries, validate_integer("k", k, minimum=0), get_record_ids(partials), include_ranks=True
        )

    def score_links(
        self, links: PartialLinks, folds: int | None = 5, progress: ProgressCallback = ignore_progress
    ) -> Tensor:
        """Score how plausible each whole link is. Members that the model has not seen are left out.

        Args:
            links: A `LinkSet`, whose context and times are used, or lists of names.
            folds: A link that the model was fitted on is scored by a copy that is fitted without it. All training
                links take this many fits. None never fits, which suits links that are known to be new.
            progress: Receives an event before each fit.

        Returns:
            float32 Tensor[link_count]; higher is more plausible. Fewer than two known members are no evidence
            either way, and score 0.
        """
        self.require_fitted()
        if folds is not None and not self.training_links.link_count:
            raise LinkprobError(
                "This model's file is from an earlier release, and lacks the training links that are needed to score "
                "them out of fold. Fit it again, or pass folds=None for links that are new."
            )
        return self.tensor(compute_link_scores(self, _convert_to_link_set(links), folds, progress).scores).nan_to_num(0)

    def check_links(
        self, links: PartialLinks, folds: int | None = 5, progress: ProgressCallback = ignore_progress
    ) -> pd.DataFrame:
        """`score_links` as a table with a row for every link, in order.

        An unfitted model scores each link by a copy that is fitted on the other folds of `links`.

        Args:
            links, folds, progress: As in `score_links`.

        Returns:
            The columns row, id if the links have ids, link, least_expected (the member that fits worst), its label if
            there are labels, surprise (minus the score), and note, which says why a link's surprise is NaN.
        """
        links = _convert_to_link_set(links)
        results = compute_link_scores(self, links, folds, progress)
        return build_link_table(links, results, self._entity_names if self.is_fitted else None)

    def surprising_links(
        self, links: PartialLinks, k: int = 20, folds: int | None = 5, progress: ProgressCallback = ignore_progress
    ) -> pd.DataFrame:
        """List the least plausible links. A warning counts those that cannot be scored.

        Args:
            links, folds, progress: As in `score_links`.
            k: The maximum number of rows.

        Returns:
            The rows of `check_links` with the highest surprise, highest first.
        """
        k = validate_integer("k", k, minimum=0)
        return select_surprising_links(self.check_links(links, folds, progress), k)

    def format_evidence(self, given: Iterable[Name], entity: Name, context: Context = None) -> str:
        """Return a phrase for a report on why `entity` completes `given`, or "" if the model has none."""
        return ""

    def _compute_probe_scores(self) -> Tensor:
        entities = self.entities
        return self.score([entities[:1], entities[-2:]])

    def _build_completion_table(
        self, queries: Queries, k: int, ids: pd.Index | None, *, include_ranks: bool
    ) -> pd.DataFrame:
        top = self.find_topk(queries, min(max(k, 1), self.entity_count))
        return build_completion_table(
            top, k, self._entity_names, ids, has_probabilities=self.gives_probabilities, include_ranks=include_ranks
        )

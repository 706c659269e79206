"""The queries of a completion model that ask for missing members."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.completion.context import Context
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.reporting.labels import format_labeled_names, insert_labels
from linkprob.reporting.tables import format_cell
from linkprob.runs.config import DataConfig, Selection
from linkprob.runs.prediction.answer import Answer, print_note
from linkprob.runs.prediction.filters import Filters
from linkprob.runs.prediction.job import PredictionJob
from linkprob.runs.prediction.link_file import LinkFile, insert_ids
from linkprob.runs.settings import convert_to_mapping
from linkprob.validation import PathLike
lazy from linkprob.reporting.predictions import get_query_context

type LinkSetJob = PredictionJob[Completer]

MAX_CHUNK_QUERY_COUNT = 10_000
MAX_CHUNK_ROW_COUNT = 100_000
SLOW_CHUNK_QUERY_COUNT = 100  # for queries that are answered one at a time


@dataclass(frozen=True)
class _Completion:
    """The settings that `given` and `queries` share.

    Attributes:
        keys: The command's `context` setting. A column is read by the model, or is the key of a filter's file.
    """

    job: LinkSetJob
    k: int
    missing: int
    coverage: float | None
    explain: bool
    keys: Mapping[str, object]
    filters: Filters

    def __post_init__(self) -> None:
        if self.coverage is not None:
            self.job.require_method("cover", "coverage", "hybrid")
        if self.explain:
            self.job.require_method("explain", "explain", "hybrid")
        model = self.job.model
        for name in self.keys:
            if not model.reads_context and not self.filters.is_keyed_by(name):
                raise LinkprobError(
                    f"{format_setting(f'context.{name}')} cannot apply: {type(model).__name__} reads no context. "
                    f"Use {format_setting('model', 'hybrid')}."
                )

    @cached_property
    def context(self) -> dict[str, object]:
        """The items of `keys` that go to the model, which refuses unknown columns."""
        kinds = self.job.model.context_encoder.kinds
        return {name: value for name, value in self.keys.items() if name in kinds or not self.filters.is_keyed_by(name)}

    @property
    def is_batched(self) -> bool:
        return self.coverage is None and self.missing == 1

    def select_filters(self, query_count: int, keys: Mapping[str, Sequence[object]]) -> dict[str, Any]:
        return self.filters.select({**keys, **{name: [value] * query_count for name, value in self.keys.items()}})

    def complete_one(self, given: Sequence[Name], **options: Any) -> pd.DataFrame:
        model: Any = self.job.model
        if self.coverage is not None:
            return model.cover(given, self.coverage, **options)
        return model.complete(given, self.k, self.missing, **options)


def _parse_context(context: object) -> dict[str, object]:
    values = {} if context is None else convert_to_mapping(context)
    if values is None:
        raise LinkprobError(f"Give the context as {format_setting('context.COLUMN', 'VALUE')}; got {context!r}.")
    return values


def _build_explanation_section(model: Any, given: Sequence[Name], entity: Name, context: Context) -> Section:
    explanation = model.explain(given, entity, context=context)
    gains = {name: round(gain, 2) for name, gain in explanation.signals.items()}
    lines = [f"Log-probability that each signal adds: {format_cell(gains)}"] if gains else []
    if explanation.links:
        lines.append("Training links that support it, with their counts:")
    lines += [f"{count:,} × {format_labeled_names(model, link)}" for link, count in explanation.links]
    return Section(f"Why {format_labeled_names(model, [entity])}", lines, terminal_row_count=1)


def complete_link(
    job: LinkSetJob,
    given: str | Sequence[str] | None,
    k: int,
    missing: int,
    coverage: float | None,
    explain: bool,
    context: Mapping[str, object] | None,
    candidates: Selection | None,
    exclude: Selection | None,
) -> Answer:
    """List the likeliest missing members of one link. With a context, `given` may be omitted."""
    filters = Filters(job, candidates, exclude)
    completion = _Completion(job, k, missing, coverage, explain, _parse_context(context), filters)
    names = [] if given is None else job.resolve_names(given)
    table = completion.complete_one(names, context=completion.context, **completion.select_filters(1, {}))
    notes = []
    if explain and len(table):
        notes.append(_build_explanation_section(job.model, names, table["entity"].tolist()[0], completion.context))
    return Answer([table], "Likeliest missing members", notes)


def _get_keys(links: LinkSet) -> dict[str, Sequence[object]]:
    """Return the columns by which a filter's file may list its names for each query."""
    ids = links.get_ids()
    columns = {str(ids.name): ids, **({} if links.context is None else dict(links.context.items()))}
    return {name: values.tolist() for name, values in columns.items()}


def _complete_chunk(completion: _Completion, links: LinkSet, given: Sequence[tuple[Name, ...]]) -> pd.DataFrame:
    """Return the table of `complete_many`, with any evidence. `given` has the known members of `links`."""
    model = completion.job.model
    filters = completion.select_filters(len(links), _get_keys(links) if completion.filters.has_file else {})

    def get_context(row: int) -> dict[str, object]:
        return get_query_context(model, links, row) | completion.context

    def complete_row(row: int) -> pd.DataFrame:
        row_filters = {name: names[row] if _has_list_for_each(names) else names for name, names in filters.items()}
        return completion.complete_one(given[row], context=get_context(row), **row_filters)

    if completion.is_batched:
        table = model.complete_many(links, completion.k, "ignore", context=completion.context, **filters)
    else:
        table = pd.concat({row: complete_row(row) for row in range(len(links))}, names=["query", "rank"]).reset_index()
        table["rank"] += 1
    if completion.explain:
        answers = zip(table["query"], table["entity"].tolist(), strict=True)
        phrases = [model.format_evidence(given[row], entity, get_context(row)) for row, entity in answers]
        table["evidence"] = pd.array(phrases, "str")
    return table


def _has_list_for_each(names: list[Any] | None) -> bool:
    return bool(names and isinstance(names[0], list))


def _iterate_answers(completion: _Completion, link_file: LinkFile) -> Iterator[pd.DataFrame]:
    model = completion.job.model
    unanswered_count = 0
    for links in link_file:
        given = [tuple(filter(model.vocabulary.__contains__, link)) for link in links]
        answers = _complete_chunk(completion, links, given).drop(columns="id", errors="ignore")
        rows = answers.pop("query").to_numpy()
        unanswered_count += len(links) - len(np.unique(rows))
        queries = insert_labels(model, pd.DataFrame({"given": pd.Series(given, dtype=object)}), "given")
        table = queries.map(format_cell).astype("str").iloc[rows].reset_index(drop=True).join(answers)
        insert_ids(table, links.get_ids()[rows])
        yield table
    if unanswered_count:
        print_note(f"{unanswered_count:,} queries have no row, since no candidate is left for them.")


def complete_file(
    job: LinkSetJob,
    queries: PathLike,
    k: int,
    missing: int,
    coverage: float | None,
    explain: bool,
    context: Mapping[str, object] | None,
    candidates: Selection | None,
    exclude: Selection | None,
    data: DataConfig,
) -> Answer:
    """`complete_link` for each link of a file. `context` replaces the file's columns of the same names."""
    filters = Filters(job, candidates, exclude)
    completion = _Completion(job, k, missing, coverage, explain, _parse_context(context), filters)
    chunk_size = max(min(MAX_CHUNK_QUERY_COUNT, MAX_CHUNK_ROW_COUNT // k), 1)
    if explain or not completion.is_batched:
        chunk_size = SLOW_CHUNK_QUERY_COUNT
    return Answer(_iterate_answers(completion, LinkFile(job, queries, data, chunk_size)))

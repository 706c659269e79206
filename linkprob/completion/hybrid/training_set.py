"""The data on which the ranker and the tail are fitted. All of it is computed out of fold."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.hybrid.examples import (
    MAX_QUERIES_PER_LINK,
    Examples,
    Fold,
    remove_random_entities,
    sample_examples,
)
from linkprob.completion.hybrid.feature_set import FeatureSet
from linkprob.completion.hybrid.listwise import LabeledShortlists
from linkprob.completion.hybrid.shortlist import build_shortlist, split_queries
from linkprob.completion.hybrid.sources import SourceData, Sources, SourceSettings
from linkprob.completion.hybrid.tail import COMPONENT_NAMES, TailComponents, zero_outside_tail
from linkprob.completion.hybrid.unlinked.features import describe_as_unlinked
from linkprob.completion.hybrid.unlinked.ranker import TRAINING_WIDTH
from linkprob.completion.queries import Queries
from linkprob.core.features import stack_features
from linkprob.ops.device import get_chunk_size
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.progress import ProgressCallback, ProgressEvent

MAX_TAIL_QUERY_COUNT = 1500  # over all folds
MAX_UNLINKED_QUERY_COUNT = 12_000


class TrainingSet(NamedTuple):
    """The fields of `LabeledShortlists` and `Examples`, and the data of `TailMixture` and `UnlinkedRanker`."""

    features: Tensor  # float16, which halves the memory of a fit
    is_valid: Tensor
    answers: Tensor
    link_rows: Tensor
    is_complete: Tensor
    tail_answer_values: Tensor
    tail_masses: Tensor
    unlinked_features: Tensor  # of some of the queries, or of none if there is nothing to learn
    unlinked_link_rows: Tensor

    @property
    def shortlists(self) -> LabeledShortlists:
        return LabeledShortlists(self.features, self.is_valid, self.answers)


def _concatenate_fields(chunks: Iterable[Sequence[Tensor]]) -> list[Tensor]:
    return [torch.cat(field) for field in zip(*chunks, strict=True)]


def _merge_folds(fold_sets: list[TrainingSet]) -> TrainingSet:
    """Concatenate and empty `fold_sets`. Each fold is freed once it is copied, so the features are not held twice."""
    other_fields = _concatenate_fields(fold_set[1:] for fold_set in fold_sets)
    sizes = [len(fold_set.features) for fold_set in fold_sets]
    features = fold_sets[0].features.new_empty(sum(sizes), *fold_sets[0].features.shape[1:])
    for fold_features in features.split(sizes):
        fold_features.copy_(fold_sets.pop(0).features)
    return TrainingSet(features, *other_fields)


def _measure_tails(
    sources: Sources, examples: Examples, candidates: Tensor, is_valid: Tensor, rows: Tensor
) -> list[Tensor]:
    """Return the arguments of `TailMixture.fit` for the examples at `rows`."""
    chunks = [[sources.counts.new_empty(0, len(COMPONENT_NAMES))] * 2]
    chunk_size = max(get_chunk_size(sources.device) // sources.entity_count, 1)
    for start in range(0, len(rows), chunk_size):
        chunk_rows = rows[start : start + chunk_size]
        queries = examples.queries.select(chunk_rows)
        components = TailComponents(sources, queries)
        tails = [
            zero_outside_tail(components.mix({name: 1}), queries, candidates[chunk_rows], is_valid[chunk_rows])
            for name in COMPONENT_NAMES
        ]
        answer_values = torch.cat([tail.gather(1, examples.hidden_members[chunk_rows, None]) for tail in tails], 1)
        chunks.append([answer_values, torch.stack([tail.sum(1) for tail in tails], 1)])
    return _concatenate_fields(chunks)


def _deduplicate_queries(queries: Queries, entity_count: int) -> tuple[Queries, Tensor]:
    """Return the distinct queries, and each query's index among them. Short ones often repeat."""
    entity_hashes = torch.as_tensor(np.random.default_rng(0).integers(2**62, size=entity_count), device=queries.device)
    columns = [torch.zeros_like(queries.sizes).index_add_(0, queries.query_index, entity_hashes[queries.members])]
    columns += [values.view(torch.int64) for values in queries.context.values()]  # NaN has to equal NaN
    keys = torch.column_stack(columns).cpu().numpy()
    _, first_rows, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    distinct_queries = queries.select(torch.as_tensor(first_rows, device=queries.device))
    return distinct_queries, torch.as_tensor(inverse, device=queries.device)


def _describe_as_unlinked(sources: Sources, examples: Examples, rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Return the features of `UnlinkedRanker.fit` for the examples at `rows`."""
    if not len(rows):
        return sources.counts.new_empty(0, dtype=torch.float16)
    linked_entities = sources.counts.nonzero()[:, 0]
    draws = rng.integers(len(linked_entities), size=(len(rows), TRAINING_WIDTH))
    candidates = linked_entities[torch.as_tensor(draws, device=sources.device)]
    candidates[:, 0] = examples.hidden_members[rows]
    chunks = list(split_queries(sources, examples.queries.select(rows)))
    features = []
    for queries, chunk_candidates in zip(
        chunks, candidates.split([chunk.query_count for chunk in chunks]), strict=True
    ):
        shortlist = build_shortlist(sources, queries)
        # A given member is no candidate, so the first draw takes its slot.
        chunk_candidates = chunk_candidates.where(~shortlist.find_given(chunk_candidates), chunk_candidates[:, 1:2])
        chunk_features = describe_as_unlinked(shortlist, chunk_candidates)
        features.append(stack_features(chunk_features, list(chunk_features)).half())
    return torch.cat(features)


def _describe_examples(
    data: SourceData, settings: SourceSettings, examples: Examples, fold_count: int, rng: np.random.Generator
) -> TrainingSet:
    """Fit sources and extractors on `data`, which lacks the examples' links, and apply them to the examples."""
    sources = Sources(settings, examples.queries.device)
    sources.fit(data)
    feature_set = FeatureSet()
    feature_set.fit(data, sources)
    distinct_queries, inverse = _deduplicate_queries(examples.queries, sources.entity_count)
    shortlists = (build_shortlist(sources, chunk) for chunk in split_queries(sources, distinct_queries))
    distinct_fields = _concatenate_fields(
        (feature_set(shortlist).half(), shortlist.candidates, shortlist.is_valid) for shortlist in shortlists
    )
    features, candidates, is_valid = (field.index_select(0, inverse) for field in distinct_fields)
    is_answer = (candidates == examples.hidden_members[:, None]) & is_valid
    is_in_tail = ~is_answer.any(1)
    answers = torch.cat([is_answer, is_in_tail[:, None]], 1).byte().argmax(1)

    tail_rows = is_in_tail.nonzero()[: MAX_TAIL_QUERY_COUNT // fold_count, 0]
    tail_answer_values, tail_masses = _measure_tails(sources, examples, candidates, is_valid, tail_rows)
    unlinked_count = MAX_UNLINKED_QUERY_COUNT // fold_count if data.use_attributes else 0
    unlinked_rows = torch.as_tensor(rng.permutation(len(answers))[:unlinked_count], device=sources.device)
    return TrainingSet(
        features,
        is_valid,
        answers,
        examples.link_rows,
        examples.is_complete,
        tail_answer_values,
        tail_masses,
        unlinked_features=_describe_as_unlinked(sources, examples, unlinked_rows, rng),
        unlinked_link_rows=examples.link_rows[unlinked_rows],
    )


def build_training_set(
    data: SourceData,
    settings: SourceSettings,
    folds: Sequence[Fold],
    *,
    query_count: int,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint,
    progress: ProgressCallback,
) -> TrainingSet | None:
    """Return about `query_count` examples at most, or None if no held-out link gives one."""
    held_out_count = sum(len(fold.held_out_rows) for fold in folds)
    queries_per_link = min(max(query_count // max(held_out_count, 1), 1), MAX_QUERIES_PER_LINK)
    fold_sets = []
    for fold_number, fold in enumerate(folds, 1):
        state_name = f"fold {fold_number}"
        if state := checkpoint.load_state(state_name):
            fold_sets.append(TrainingSet(**state))
            continue
        progress(ProgressEvent("fitting sources without each fold", fold_number, len(folds)))
        rng = np.random.default_rng([seed, fold_number])
        fold_data = data.select(fold.training_rows)
        if data.use_attributes:
            fold_data = replace(fold_data, links=remove_random_entities(fold_data.links, rng))
        is_linked_entity = fold_data.links.count_entities() > 0
        examples = sample_examples(data, fold.held_out_rows, is_linked_entity, queries_per_link, rng, device)
        if not examples.queries.query_count:
            continue
        fold_sets.append(_describe_examples(fold_data, settings, examples, len(folds), rng))
        checkpoint.save_state(state_name, fold_sets[-1]._asdict())
    return _merge_folds(fold_sets) if fold_sets else None

"""The base of completers that are torch modules trained by gradient descent."""

from abc import abstractmethod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.completion.batches import CandidateSampler, CompletionBatch, hide_random_members
from linkprob.completion.queries import Queries
from linkprob.core.neural import NeuralModel
from linkprob.core.warm_start import IndexMap, shuffle_examples
from linkprob.data.linkset import LinkSet
from linkprob.metrics.ranking import Ranks
from linkprob.ops.segments import search_sorted_keys
from linkprob.training.early_stopping import Validation
from linkprob.training.losses import compute_ranking_loss
from linkprob.training.progress import ProgressCallback

MAX_FULL_SOFTMAX_SIZE = 10_000  # entities
AUTO_NEGATIVE_COUNT = 4096
MAX_VALIDATION_QUERY_COUNT = 2000


class NeuralCompleter(NeuralModel[LinkSet, CompletionBatch], Completer):
    """A subclass implements `build_modules` and `forward`. It may override `compute_loss` and `score_candidates`.

    Each step hides one random member of each link in the batch. Early stopping follows the MRR of held-out links.
    """

    log_scores = True

    @abstractmethod
    def build_modules(self, entity_count: int, /) -> None:
        """Create the layers. Both `fit` and `load` call this, and `counts` and `context_encoder` are set by then."""

    def score_candidates(self, queries: Queries, candidates: Tensor) -> Tensor:
        """Return the columns `candidates` of `forward`. Override it to compute only those in a sampled loss."""
        return self._forward_all(queries)[:, candidates]

    def _forward_all(self, queries: Queries) -> Tensor:
        return self._require_shape("forward", self(queries), (queries.query_count, self.entity_count))

    def compute_loss(self, batch: CompletionBatch) -> Tensor:
        """Return the trainer's `loss` of the hidden members among the candidates that are not given."""
        queries = batch.queries
        if batch.candidates is None:
            scores = self._forward_all(queries)
            given_cells = (queries.query_index, queries.members)
            answer_columns = batch.hidden
        else:
            shape = (queries.query_count, len(batch.candidates))
            scores = self._require_shape("score_candidates", self.score_candidates(queries, batch.candidates), shape)
            if self.trainer_config.loss == "softmax" and batch.log_probabilities is not None:
                # With this correction, the scores estimate those of the full softmax.
                scores = scores - batch.log_probabilities
            given_columns, is_candidate = search_sorted_keys(batch.candidates, queries.members)
            given_cells = (queries.query_index[is_candidate], given_columns[is_candidate])
            answer_columns = torch.searchsorted(batch.candidates, batch.hidden)
        scores = scores.index_put(given_cells, scores.new_tensor(-torch.inf))
        return compute_ranking_loss(self.trainer_config.loss, scores, answer_columns)

    def _list_index_maps(self, previous_fit: Self) -> list[IndexMap]:
        index_maps = super()._list_index_maps(previous_fit)
        previous_categories = previous_fit.context_encoder.categories
        for name, categories in self.context_encoder.categories.items():
            if self.reads_context and name in previous_categories:
                index_map = IndexMap.from_vocabularies(previous_categories[name], categories)
                index_maps.append(index_map.add_special_rows(1, at_start=True))
        return index_maps

    def _create_candidate_sampler(self) -> CandidateSampler | None:
        negative_count = self.trainer_config.negative_count
        if negative_count != "auto":
            return CandidateSampler(self.counts, negative_count)
        if self.entity_count > MAX_FULL_SOFTMAX_SIZE:
            return CandidateSampler(self.counts, AUTO_NEGATIVE_COUNT)
        return None

    def _create_validation(self, links: Queries) -> Validation:
        batch = hide_random_members(links, self.create_generator())

        def compute_mrr() -> Tensor:
            reciprocal_ranks = []
            start = 0
            with self._use_inference_mode():
                for scores in self.iterate_scores(batch.queries):
                    ranks = Ranks.from_scores(scores, batch.hidden[start : start + len(scores)])
                    reciprocal_ranks.append(ranks.compute_reciprocal_ranks())
                    start += len(scores)
            return self.tensor(np.concatenate(reciprocal_ranks)).mean()

        return Validation("mrr", compute_mrr, higher_is_better=True)

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        self._initialize_modules()
        encoded_links = self.encode_links(links)
        order = shuffle_examples(links.vocabulary, links.members, links.sizes, self.seed)
        rows = self.tensor(order[links.sizes[order] > 1])
        validation_count = self._count_validation_examples(len(rows), MAX_VALIDATION_QUERY_COUNT)
        validation = (
            self._create_validation(encoded_links.select(rows[:validation_count])) if validation_count else None
        )
        training_rows = rows[validation_count:]
        candidate_sampler = self._create_candidate_sampler()

        def compute_batch_loss(indices: Tensor, generator: torch.Generator) -> Tensor:
            batch = hide_random_members(encoded_links.select(training_rows[indices]), generator)
            if candidate_sampler is not None:
                batch = candidate_sampler.add_candidates(batch, generator)
            return self.compute_loss(batch)

        self._train_modules(len(training_rows), compute_batch_loss, validation, progress)

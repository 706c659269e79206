"""The baselines of Goldenberg, Kubica and Komarek (2003), sections 4.2 and 4.3."""

from typing import ClassVar

import torch
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.data.linkset import LinkSet
from linkprob.ops.module import rename_keys
from linkprob.training.progress import ProgressCallback

HASH_PRIME = 2**31 - 1


class Popular(SparseTermCompleter, registry_name="popular"):
    """score(a) = the number of links that contain a."""

    scores_empty_queries = True

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        """The base class computes `counts`."""

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        return torch.zeros_like(queries.sizes)

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        counts = self.counts.float()
        no_indices = queries.members[:0]
        return ScoreTerms.from_bias(counts, counts.new_zeros(queries.query_count), no_indices, no_indices, counts[:0])


class Random(Completer, registry_name="random"):
    """score(a) is uniform on [0, 1]. It is a hash of the seed, the query and a, so an answer is repeatable."""

    reads_context = False
    scores_empty_queries = True
    state_migrations: ClassVar = {2: rename_keys({"codes": "hash_keys"})}

    hash_keys: Tensor  # int64 [2, entity_count]: as a member, and as a candidate

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.declare("hash_keys")

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        shape = (2, self.entity_count)
        self.hash_keys = torch.randint(HASH_PRIME, shape, generator=self.create_generator(), device=self.device)

    def forward(self, queries: Queries) -> Tensor:
        member_keys, candidate_keys = self.hash_keys
        query_hashes = (queries.compute_sum(member_keys[queries.members]) + self.seed % HASH_PRIME + 1) % HASH_PRIME
        return (query_hashes[:, None] * candidate_keys % HASH_PRIME).float() / HASH_PRIME

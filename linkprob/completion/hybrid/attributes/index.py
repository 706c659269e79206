"""Each entity's most similar entities by attributes. It does not depend on the links' members, so folds share it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.hybrid.attributes.vectors import find_similar_rows
from linkprob.completion.hybrid.embedding import embed_rows
from linkprob.completion.hybrid.sparse_scores import SparseVotes
from linkprob.completion.queries import Queries
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import StateModule
from linkprob.ops.topk import TopK
from linkprob.serialization.json_tensor import decode_json, encode_json

LINKED_NEIGHBOR_COUNT = 48
UNLINKED_NEIGHBOR_COUNT = 16
MAX_SEARCH_COST = 30_000_000_000  # multiplications; above it, neighbors are searched among the first entities only
COMPARISON_OVERHEAD = 30  # in multiplications
MIN_TARGET_COUNT = 1000
EMBEDDING_DIM = 32
SKETCH_DIM = 512
RIDGE_PENALTY = 1.0


def _compute_ridge_weights(target_vectors: sparse.csr_array, top: TopK) -> Tensor:
    """Return the weights by which a kernel ridge regression on each entity's neighbors predicts a value for it.

    Unlike similarities, they discount neighbors that resemble one another. A count sketch estimates that resemblance.
    """
    device = top.scores.device
    term_count = target_vectors.shape[1]
    rng = np.random.default_rng(0)
    cells = (np.arange(term_count), rng.permutation(term_count) % SKETCH_DIM)
    projection = sparse.csr_array((rng.choice(np.float32([-1, 1]), term_count), cells))
    sketches = torch.as_tensor((target_vectors @ projection).toarray(), device=device)
    chunk_size = max(get_chunk_size(device) // (top.columns.shape[1] * SKETCH_DIM), 1)
    weights = []
    for neighbors, similarities in zip(top.columns.split(chunk_size), top.scores.split(chunk_size), strict=True):
        vectors = torch.nn.functional.embedding(neighbors, sketches).mul_(similarities[..., None] > 0)
        kernels = vectors @ vectors.mT
        kernels.diagonal(dim1=1, dim2=2).add_(RIDGE_PENALTY)
        weights.append(torch.cholesky_solve(similarities[..., None], torch.linalg.cholesky(kernels))[..., 0])
    return torch.cat(weights)


class AttributeIndex(StateModule):
    """The similarity of two entities is the weighted mean of their columns' cosines. Without attributes it is empty."""

    neighbors: Tensor  # int32 [entity_count, neighbor_count], the linked entities first
    similarities: Tensor  # of the same shape, 0 for padding
    ridge_weights: Tensor  # of the same shape, 0 for a neighbor that is not linked
    embeddings: Tensor  # float16 [column_count, entity_count, EMBEDDING_DIM]
    encoded_names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("neighbors", "similarities", "ridge_weights", "embeddings", "encoded_names")

    @cached_property
    def names(self) -> list[str]:
        """The attribute columns in use."""
        return decode_json(self.encoded_names) if len(self.encoded_names) else []

    def fit(
        self,
        vectors: Mapping[str, sparse.csr_array],
        weights: Mapping[str, float],
        linked_count: int,
        device: torch.device,
    ) -> None:
        """Index the columns that have `weights`. The first `linked_count` entities are those with links."""
        self.clear_cache()
        self.encoded_names = encode_json(list(weights), device)
        combined = sparse.hstack([vectors[name] * weight**0.5 for name, weight in weights.items()], format="csr")
        entity_count = combined.shape[0]
        max_target_count = max(MAX_SEARCH_COST // (combined.nnz + COMPARISON_OVERHEAD * entity_count), MIN_TARGET_COUNT)
        searches = [
            (np.arange(linked_count), LINKED_NEIGHBOR_COUNT),
            (np.arange(linked_count, entity_count), UNLINKED_NEIGHBOR_COUNT),
        ]
        tops = [
            find_similar_rows(combined, targets[:max_target_count], k, device)
            for targets, k in searches
            if len(targets)
        ]
        self.neighbors = torch.cat([top.columns for top in tops], 1).int()
        self.similarities = torch.cat([top.scores for top in tops], 1)
        ridge_weights = _compute_ridge_weights(combined[: min(linked_count, max_target_count)], tops[0])
        self.ridge_weights = torch.nn.functional.pad(
            ridge_weights, (0, self.neighbors.shape[1] - ridge_weights.shape[1])
        )
        embeddings = np.zeros((len(weights), entity_count, EMBEDDING_DIM), np.float16)
        for column_embeddings, name in zip(embeddings, weights, strict=True):
            values = embed_rows(vectors[name], EMBEDDING_DIM)
            column_embeddings[:, : values.shape[1]] = values
        self.embeddings = torch.as_tensor(embeddings, device=device)

    def compute_votes(self, queries: Queries, is_linked: Tensor) -> SparseVotes:
        """Each given member votes for its neighbors. `is_linked` is a bool Tensor[entity_count]."""
        entity_count = len(self.neighbors)
        keys = (queries.query_index[:, None] * entity_count + self.neighbors[queries.members]).flatten()
        similarities = self.similarities[queries.members]
        votes = {
            "similarity_2": similarities**2,
            "similarity_6": similarities**6,
            "unlinked_similarity_2": similarities**2 * ~is_linked[queries.members, None],
        }
        voter_indices = torch.arange(len(keys), device=keys.device)
        flat_votes = {name: values.flatten() for name, values in votes.items()}
        return SparseVotes.from_voters(keys, voter_indices, flat_votes, queries.query_count * entity_count)

    def compare_embeddings(self, queries: Queries, candidates: Tensor) -> dict[str, Tensor]:
        """Return, for each column, the mean cosine of `candidates` Tensor[query_count, width] with the members."""
        cosines = {}
        for name, embeddings in zip(self.names, self.embeddings, strict=True):
            query_vectors = queries.compute_mean(embeddings[queries.members].float())
            candidate_vectors = torch.nn.functional.embedding(candidates, embeddings).float()
            cosines[name] = (candidate_vectors @ query_vectors[..., None])[..., 0]
        return cosines

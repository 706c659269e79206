"""A unit vector for each entity's value in each attribute column, and the search for the most similar entities."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from linkprob.completion.hybrid.embedding import compute_z_score, embed_entities, embed_rows, normalize_rows
from linkprob.completion.tensor_base import concatenate_topk
from linkprob.data.column_kinds import ColumnKind, format_category
from linkprob.data.linkset import LinkSet
from linkprob.data.table_encoding import Block, encode_table
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.topk import TopK, find_topk

NUMBER_BIN_COUNT = 16
MAX_EMBEDDING_DIM = 64
NGRAM_SIZE = 3
END_MARKER = "_"
MIN_Z_SCORE = 4.0
MAX_TESTED_ENTITY_COUNT = 3000  # the most frequent
MAX_COLUMN_COUNT = 8
LINK_EMBEDDING_DIM = 32


def _weigh_terms(counts: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))


def _encode_text(word_counts: Block, column: pd.Series) -> sparse.csr_array:
    """Character n-grams match inflections, compounds and misspellings, and word pairs match phrases."""
    ngram_vectorizer = CountVectorizer(analyzer="char_wb", ngram_range=(NGRAM_SIZE, NGRAM_SIZE))
    term_counts = [word_counts.matrix, word_counts.matrix @ ngram_vectorizer.fit_transform(word_counts.feature_names)]
    # The marker gives a text of one word a pair too.
    texts = [f"{text} {END_MARKER}" for text in map(format_category, column.tolist())]
    pair_counts = CountVectorizer(token_pattern=r"\w+", ngram_range=(2, 2)).fit_transform(texts)
    return sparse.hstack([_weigh_terms(counts) for counts in [*term_counts, pair_counts]], format="csr")


def _encode_block(block: Block, column: pd.Series | None) -> np.ndarray | sparse.csr_array:
    match block.kind:
        case ColumnKind.TEXT:
            return _encode_text(block, column)
        case ColumnKind.NUMBER:  # overlapping bins of the quantile
            quantiles = pd.Series(block.matrix[:, 0]).where(block.is_present).rank(pct=True).to_numpy()
            displacements = (NUMBER_BIN_COUNT - 1) * quantiles[:, None] - np.arange(NUMBER_BIN_COUNT)
            return np.nan_to_num(np.exp(-(displacements**2) / 2))
        case ColumnKind.EMBEDDING:
            centered = (block.matrix - block.matrix[block.is_present].mean(0)) * block.is_present[:, None]
            return embed_rows(centered, MAX_EMBEDDING_DIM)
        case _:
            return _weigh_terms(block.matrix)


def encode_attributes(links: LinkSet) -> dict[str, sparse.csr_array]:
    """Return a matrix for each column, with a unit vector for each entity, or zeros for a missing value."""
    table = links.get_entity_attributes()
    if table is None:
        return {}
    columns = {str(name): column for name, column in table.items()}
    return {
        name: normalize_rows(sparse.csr_array(_encode_block(block, columns.get(name)), dtype=np.float32))
        for name, block in encode_table(table).items()
    }


def find_similar_rows(vectors: sparse.csr_array, targets: np.ndarray, k: int, device: torch.device) -> TopK:
    """Return, for each row, the min(k, len(targets)) other rows among `targets` with the highest dot products."""
    target_vectors = vectors[targets]
    columns = np.unique(target_vectors.indices)
    columns = columns[np.bincount(vectors.indices)[columns] > 1]  # the others add nothing
    target_matrix = CSRMatrix.from_scipy(target_vectors[:, columns], device)
    target_indices = torch.as_tensor(targets, device=device)
    vectors = vectors[:, columns]
    row_count = vectors.shape[0]
    chunk_size = max(2 * get_chunk_size(device) // (len(targets) + len(columns)), 1)

    def search_chunk(start: int) -> TopK:
        chunk = torch.as_tensor(vectors[start : start + chunk_size].T.toarray(order="C"), device=device)
        products: Tensor = target_matrix.matmul(chunk).T.contiguous()
        rows = torch.arange(start, start + len(products), device=device)
        top = find_topk(products.masked_fill_(rows[:, None] == target_indices, 0).clamp_(min=0), k)
        return TopK(target_indices[top.columns], top.scores)

    return concatenate_topk(map(search_chunk, range(0, row_count, chunk_size)))


def _score_column(vectors: sparse.csr_array, profiles: list[np.ndarray], device: torch.device) -> float:
    """Return the z-score by which an entity's profile is closer to its most similar entity's than to a random one's."""
    top = find_similar_rows(vectors, np.arange(vectors.shape[0]), 1, device)
    rows = np.flatnonzero(top.scores[:, 0].cpu().numpy())
    neighbors = top.columns[:, 0].cpu().numpy()[rows]
    differences = [
        (profile[rows] * (profile[neighbors] - profile[np.roll(neighbors, 1)])).sum(1) for profile in profiles
    ]
    return max(map(compute_z_score, differences))


def weigh_columns(
    links: LinkSet, vectors: Mapping[str, sparse.csr_array], seed: int, device: torch.device
) -> dict[str, float]:
    """Return weights that sum to 1, for the columns by which similar entities have similar links or popularity."""
    if not vectors:
        return {}
    counts = links.count_entities()
    entities = np.random.default_rng(seed).permutation(min(int(np.count_nonzero(counts)), MAX_TESTED_ENTITY_COUNT))
    log_counts = np.log(counts[entities, None])
    embeddings = embed_entities(links.to_scipy()[:, entities], LINK_EMBEDDING_DIM)
    profiles = [profile - profile.mean(0) for profile in (embeddings, log_counts)]
    z_scores = {name: _score_column(matrix[entities], profiles, device) for name, matrix in vectors.items()}
    names = sorted((name for name in vectors if z_scores[name] >= MIN_Z_SCORE), key=lambda name: -z_scores[name])
    weights = {name: z_scores[name] ** 2 for name in names[:MAX_COLUMN_COUNT]}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}

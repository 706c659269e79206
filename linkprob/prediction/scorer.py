"""What every model of a network stores, and its scores and probabilities of given pairs."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.core.attribute_table import AttributeTable
from linkprob.core.model import Model
from linkprob.data.network import Network, Pairs, encode_flat_pairs, flatten_pairs
from linkprob.data.pairs import PairSpace
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, TooLargeError
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import State, StateMigration, rename_keys
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.top_pairs import iterate_all_pairs
from linkprob.training.progress import ProgressCallback
from linkprob.validation import validate_positive

DEFAULT_MISSING_SHARE = 0.1
MAX_SCANNED_PAIRS = 500_000_000
ELEMENTS_PER_PAIR = 8  # a typical model's temporary values, for the size of a chunk of pairs


def _migrate_to_version_2(state: State) -> State:
    state = rename_keys({"edge_numbers": "edge_ids"})(state)
    edge_ids = state["edge_ids"]
    state["is_bipartite"] = edge_ids.new_tensor(len(state["side"]) > 0, dtype=torch.bool)
    state.setdefault("unknown_ids", edge_ids.new_empty(0))  # version 1 did not save them
    return state


def _build_attribute_table(
    covariates: pd.DataFrame | None, side: Tensor | None, device: torch.device
) -> AttributeTable:
    """Return the covariates, and in a bipartite network the column "side" unless a covariate has that name."""
    if side is not None and (covariates is None or "side" not in covariates):
        sides = np.where(side.cpu().numpy(), "target", "source")
        covariates = pd.DataFrame({"side": sides}) if covariates is None else covariates.assign(side=sides)
    return AttributeTable().fit(covariates, device)


def _migrate_to_version_3(state: State) -> State:
    side = state["side"] if len(state["side"]) else None
    return state | _build_attribute_table(None, side, state["side"].device).get_state("filter_attributes")


class PairScorer(Model[Network]):
    """The part of `Predictor` that scores given pairs.

    Attributes:
        missing_share: The assumed fraction of the true links that the data records as non-links.
        edge_ids: The sorted ids in `space` of the training edges.
        unknown_ids: The sorted ids of the pairs marked unknown.
        prior: The fraction of linked pairs that the probabilities assume.
        threshold: The score above which a pair is classified as a link.
        filter_attributes: The node covariates, which the filters of queries select by.
    """

    task = "prediction"
    data_type = Network
    state_migrations: ClassVar[Mapping[int, StateMigration]] = {2: _migrate_to_version_2, 3: _migrate_to_version_3}

    missing_share: float = DEFAULT_MISSING_SHARE
    edge_ids: Tensor
    unknown_ids: Tensor
    is_directed: Tensor
    is_bipartite: Tensor
    side: Tensor  # [node_count] in a bipartite network: True for the second kind of node
    prior: Tensor
    threshold: Tensor

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.declare("edge_ids", "unknown_ids", "is_directed", "is_bipartite", "side", "prior", "threshold")
        self.filter_attributes = AttributeTable()

    @abstractmethod
    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        """Fill the subclass's own tensors. `nodes`, `space` and `edge_ids` are already set."""

    @abstractmethod
    def forward(self, pairs: Tensor) -> Tensor:
        """Map a Tensor[2, pair_count] of node indices in canonical order to Tensor[pair_count] of scores."""

    def _get_data_size(self, data: Network) -> int:
        return data.edge_count

    def _fit_data(self, data: Network, progress: ProgressCallback) -> None:
        if len(data.vocabulary) < 2:
            raise LinkprobError(f"A network needs at least two nodes; got {len(data.vocabulary)}.")
        self.set_network(data)
        self._fit(data, progress)

    def set_network(self, network: Network) -> None:
        """Store the nodes, covariates, edges, unknown pairs and kind of `network`."""
        self.clear_cache()
        self.set_vocabulary(network.vocabulary)
        self.edge_ids = network.edge_ids.to(self.device)
        self.unknown_ids = network.unknown_ids.to(self.device)
        self.is_directed = self.tensor(network.directed)
        self.is_bipartite = self.tensor(network.bipartite)
        if network.side is not None:
            self.side = network.side.to(self.device)
        self.filter_attributes = _build_attribute_table(network.covariates, network.side, self.device)
        self.prior = self.tensor(network.density, torch.float64)
        self.threshold = self.tensor(0.0, torch.float32)

    @property
    def nodes(self) -> list[Name]:
        return list(self.vocabulary.names)

    @cached_property
    def space(self) -> PairSpace:
        """The possible pairs, on this model's device."""
        return PairSpace(len(self.vocabulary), bool(self.is_directed), self.side if self.is_bipartite else None)

    def encode(self, pairs: Pairs) -> Tensor:
        """Return the node indices Tensor[2, pair_count] of pairs of names."""
        return self.tensor(encode_flat_pairs(self.vocabulary, flatten_pairs(pairs)))

    def score(self, pairs: Pairs) -> Tensor:
        """Score pairs of names.

        Args:
            pairs: A list or array of (source, target), or a table with those columns.

        Returns:
            Tensor[pair_count], where higher is likelier. A pair within one side of a bipartite network gets -inf.
        """
        return self.score_numbers(self.encode(pairs))

    def score_numbers(self, pairs: Tensor) -> Tensor:
        """Return `score` for an integer Tensor[2, pair_count] of indices into `nodes`."""
        pairs = self._validate_pairs(pairs)
        if self.space.side is None:
            return self._score_in_chunks(pairs)
        return self._score_valid_pairs(pairs)

    def score_rows(self, sources: Tensor) -> Tensor:
        """Return Tensor[source_count, node_count] with the score from each source to every node, and -inf to itself."""
        node_count = self.space.node_count
        pairs = torch.cartesian_prod(sources.to(self.device).long(), torch.arange(node_count, device=self.device))
        return self._score_valid_pairs(self._validate_pairs(pairs.T)).view(len(sources), node_count)

    def predict_proba(self, pairs: Pairs) -> Tensor:
        """Return Tensor[pair_count] with the sigmoid of `score`: the model's probability of a link.

        For the probability that a recorded non-link is in fact a link, see `compute_missing_probabilities`.
        """
        self._require_probabilities()
        return self.score(pairs).sigmoid()

    def compute_missing_probabilities(self, pairs: Tensor, scores: Tensor) -> Tensor:
        """Return the probability that each pair is a link, if the data lacks `missing_share` of the true links.

        A pair marked unknown is not a recorded non-link, and keeps its probability from `predict_proba`.

        Args:
            pairs: Tensor[2, pair_count] of node indices. None of the pairs is a training edge.
            scores: Tensor[pair_count], their `score_numbers`.

        Returns:
            Tensor[pair_count], the probability column of `missing_links`.
        """
        self._require_probabilities()
        validate_positive("missing_share", self.missing_share, below=1)
        pairs = self.space.canonicalize(self._validate_pairs(pairs))
        if scores.shape != (pairs.shape[1],):
            raise LinkprobError(f"scores must have the shape [{pairs.shape[1]}]; got {list(scores.shape)}.")
        scores = scores.to(self.device)
        with self._use_inference_mode():
            non_link_probabilities = self._compute_non_link_probabilities(pairs, scores)
        return torch.where(self.is_unknown(pairs), scores.sigmoid(), non_link_probabilities)

    def _compute_non_link_probabilities(self, pairs: Tensor, scores: Tensor) -> Tensor:
        """Return Tensor[pair_count]: the probability that each pair is a link, given that it is a recorded non-link.

        By default, sigmoid(score) is the probability p that a fresh observation records a link. With m for
        `missing_share`, the pair is a true link with probability p / (1 − m), and one that goes unrecorded with
        p m / (1 − m). Conditioning on the non-link divides that by 1 − p.

        An override should increase with the score, by which `missing_links` selects its candidates.
        """
        return (scores.exp() * self.missing_odds).clamp(max=1)

    @property
    def missing_odds(self) -> float:
        """The expected number of missing links for each recorded edge."""
        return self.missing_share / (1 - self.missing_share)

    def get_excluded_ids(self) -> Tensor:
        """Return the sorted ids of the edges and the unknown pairs. Every other pair is a recorded non-link."""
        return torch.cat([self.edge_ids, self.unknown_ids]).sort().values

    def is_unknown(self, pairs: Tensor) -> Tensor:
        """Return whether each of a Tensor[2, pair_count] of node indices was marked unknown in the training data."""
        _, is_listed = search_sorted_keys(self.unknown_ids, self.space.encode(pairs))
        return is_listed & self.space.is_valid(pairs)

    def build_pair_table(self, pairs: Tensor, scores: Tensor) -> pd.DataFrame:
        """Return a table of source, target, score and, if the model has one, the probability of `predict_proba`.

        Args:
            pairs: Tensor[2, pair_count] of node indices.
            scores: Tensor[pair_count].
        """
        if self.gives_probabilities:
            return self._build_table(pairs, score=scores, probability=scores.sigmoid())
        return self._build_table(pairs, score=scores)

    def iterate_pairs(self) -> Iterator[Tensor]:
        """Yield every possible pair once, in chunks Tensor[2, chunk_size]."""
        self._validate_scan_size(self.space.pair_count)
        return iterate_all_pairs(self.space, self._pair_chunk_size, self.device)

    def create_network(self, edges: Tensor, weights: Iterable[float] | None = None) -> Network:
        """Return a network of this model's nodes and kind, with the Tensor[2, edge_count] `edges`."""
        side = self.space.side
        return Network.from_indices(
            self.vocabulary,
            edges.cpu().numpy(),
            directed=self.space.directed,
            weights=weights,
            bipartite=False if side is None else side.cpu().numpy(),
        )

    def _validate_scan_size(self, pair_count: int) -> None:
        if pair_count > MAX_SCANNED_PAIRS:
            raise TooLargeError(
                f"{type(self).__name__} must visit every pair, and pair_count={pair_count:,} exceeds the limit of "
                f"{MAX_SCANNED_PAIRS:,}. Query fewer nodes or candidates."
            )

    @property
    def _pair_chunk_size(self) -> int:
        return get_chunk_size(self.device) // ELEMENTS_PER_PAIR

    def _compute_probe_scores(self) -> Tensor:
        pair_ids = torch.arange(0, self.space.pair_count, self.space.pair_count // 16 + 1, device=self.device)
        return self.score_numbers(self.space.decode(torch.cat([self.edge_ids[:16], pair_ids])))

    def _score_in_chunks(self, pairs: Tensor) -> Tensor:
        if not pairs.shape[1]:
            return pairs.new_empty(0, dtype=torch.float32)
        chunks = self.space.canonicalize(pairs).split(self._pair_chunk_size, 1)
        return torch.cat([self._compute_scores(chunk, (chunk.shape[1],)) for chunk in chunks])

    def _score_valid_pairs(self, pairs: Tensor) -> Tensor:
        """Give -inf to the pairs that cannot be edges, which never reach `forward`."""
        is_valid = self.space.is_valid(pairs)
        scores = pairs.new_full(is_valid.shape, -torch.inf, dtype=torch.float32)
        return scores.masked_scatter_(is_valid, self._score_in_chunks(pairs[:, is_valid]))

    def _validate_pairs(self, pairs: Tensor) -> Tensor:
        """Return `pairs` as int64 on this model's device."""
        node_count = self.space.node_count
        if not isinstance(pairs, Tensor):
            raise LinkprobError(f"pairs must be a Tensor of node indices; got {type(pairs).__name__}.")
        if pairs.dim() != 2 or len(pairs) != 2:
            raise LinkprobError(f"pairs must have the shape [2, pair_count]; got {list(pairs.shape)}.")
        if pairs.numel() and (pairs.is_floating_point() or pairs.is_complex() or pairs.dtype == torch.bool):
            raise LinkprobError(f"pairs must have an integer dtype; got {pairs.dtype}.")
        pairs = pairs.to(self.device, torch.int64)
        if pairs.numel():
            min_index, max_index = map(int, pairs.aminmax())
            if min_index < 0 or max_index >= node_count:
                invalid_index = min_index if min_index < 0 else max_index
                raise LinkprobError(f"pairs must hold node indices from 0 to {node_count - 1}; got {invalid_index}.")
        return pairs

    def _require_probabilities(self) -> None:
        if not self.gives_probabilities:
            raise LinkprobError(f"{type(self).__name__} gives scores, not probabilities. Use score.")

    def _build_table(self, pairs: Tensor, **columns: Tensor) -> pd.DataFrame:
        sources, targets = self.vocabulary.decode(pairs.cpu().numpy())
        arrays = {name: values.cpu().numpy() for name, values in columns.items()}
        return pd.DataFrame({"source": sources, "target": targets, **arrays}).infer_objects()

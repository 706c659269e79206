"""The base of predictors that are torch modules trained by gradient descent."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.core.neural import NeuralModel, TrainerSettings
from linkprob.core.warm_start import shuffle_examples
from linkprob.data.network import Network
from linkprob.metrics.classification import compute_pair_metrics
from linkprob.ops.module import State
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.base import Predictor
from linkprob.prediction.graph import Graph
from linkprob.prediction.node_features import align_components, encode_covariates, encode_features
from linkprob.training.early_stopping import Validation
from linkprob.training.losses import compute_ranking_loss
from linkprob.training.progress import ProgressCallback

AUTO_NEGATIVE_COUNT = 4
MAX_VALIDATION_EDGE_COUNT = 10_000
VALIDATION_NEGATIVE_COUNT = 5  # for each held-out edge
VALIDATION_METRIC = "average_precision"


def _migrate_to_version_3(state: State) -> State:
    return state | {"covariate_width": state["edge_ids"].new_tensor(state["node_features"].shape[-1])}


class PairBatch(NamedTuple):
    """Training edges with their negatives, all in canonical order.

    Attributes:
        positives: Tensor[2, batch_size].
        negatives: Tensor[2, batch_size, negative_count].
        is_non_link: Tensor[batch_size, negative_count]. A corrupted edge may be an edge or an unknown pair, and is
            then to be ignored.
    """

    positives: Tensor
    negatives: Tensor
    is_non_link: Tensor


class NeuralPredictor(NeuralModel[Network, PairBatch], Predictor):
    """A subclass implements `build_modules` and `forward`, and may override `compute_loss`.

    Each step ranks a batch of edges above sampled non-links. Early stopping follows the average precision of held-out
    edges.

    Attributes:
        node_features: Tensor[node_count, feature_count]: the network's standardized covariates, then the columns of
            `encode_features`.
        covariate_width: The number of its columns that come from covariates.
    """

    max_auto_batch_size = 4096
    state_migrations: ClassVar = {3: _migrate_to_version_3}

    node_features: Tensor
    covariate_width: Tensor

    def __init__(self, trainer: TrainerSettings = None, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(trainer=trainer, seed=seed, device=device)
        self.declare("node_features", "covariate_width")
        self._training_graph: Graph | None = None

    @abstractmethod
    def build_modules(self, node_count: int, /) -> None:
        """Create the layers. Both `fit` and `load` call this, and `node_features` is set by then."""

    def encode_features(self, network: Network) -> Tensor:
        """Return Tensor[node_count, width] from `network.features`, by default its leading principal components."""
        components = encode_features(network, self.create_generator())
        if (previous := self.previous_fit) is None:
            return components
        previous_rows = self.tensor(previous.vocabulary.lookup(self.vocabulary.names))
        return align_components(components, previous.node_features[:, int(previous.covariate_width) :], previous_rows)

    @property
    def graph(self) -> Graph:
        """The edges for message passing. In training it lacks the validation edges, and by default the batch's too."""
        return self._training_graph or self._whole_graph

    @cached_property
    def _whole_graph(self) -> Graph:
        return Graph(self.space.decode(self.edge_ids), self.space.node_count)

    def compute_loss(self, batch: PairBatch) -> Tensor:
        """Return the trainer's `loss` of each edge among its negatives."""
        pairs = torch.cat([batch.positives[..., None], batch.negatives], 2)
        flat_pairs = pairs.flatten(1)
        scores = self._require_shape("forward", self(flat_pairs), (flat_pairs.shape[1],)).view(pairs.shape[1:])
        is_candidate = torch.nn.functional.pad(batch.is_non_link, (1, 0), value=True)
        scores = scores.masked_fill(~is_candidate, -torch.inf)
        return compute_ranking_loss(self.trainer_config.loss, scores, torch.zeros_like(batch.positives[0]))

    def _sample_batch(self, positives: Tensor, excluded_ids: Tensor, generator: torch.Generator) -> PairBatch:
        negative_count = self.trainer_config.negative_count
        shape = (positives.shape[1], AUTO_NEGATIVE_COUNT if negative_count == "auto" else negative_count)
        space = self.space

        def draw_integers(high: int) -> Tensor:
            return torch.randint(high, shape, generator=generator, device=self.device)

        if self.trainer_config.negative_sampling == "uniform":
            negatives = space.select_pairs_excluding(excluded_ids, draw_integers(space.pair_count - len(excluded_ids)))
            return PairBatch(positives, negatives, torch.ones_like(negatives[0], dtype=torch.bool))
        # An end of a uniform pair is a uniform node, and is of the right kind in a bipartite network.
        random_pairs = space.decode(draw_integers(space.pair_count))
        if space.is_symmetric:
            random_pairs = torch.where(draw_integers(2).bool(), random_pairs, random_pairs.flip(0))
        is_source_replaced = draw_integers(2).bool()
        is_replaced = torch.stack([is_source_replaced, ~is_source_replaced])
        negatives = space.canonicalize(torch.where(is_replaced, random_pairs, positives[..., None]))
        _, is_excluded = search_sorted_keys(excluded_ids, space.encode(negatives))
        is_non_link = space.is_valid(negatives) & ~is_excluded
        return PairBatch(positives, torch.where(is_non_link, negatives, positives[..., None]), is_non_link)

    def _create_validation(self, edges: Tensor, excluded_ids: Tensor, rng: np.random.Generator) -> Validation:
        non_links = self.space.sample_pairs_excluding(excluded_ids, VALIDATION_NEGATIVE_COUNT * edges.shape[1], rng)
        pairs = torch.cat([edges, non_links], 1)
        labels = np.arange(pairs.shape[1]) < edges.shape[1]

        def compute_metric() -> Tensor:
            with self._use_inference_mode():
                scores = self.score_numbers(pairs).cpu().numpy()
            return self.tensor(compute_pair_metrics(labels, scores)[VALIDATION_METRIC].value, torch.float64)

        return Validation(VALIDATION_METRIC, compute_metric, higher_is_better=True)

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        covariates = encode_covariates(network, self.device)
        self.node_features = torch.cat([covariates, self.encode_features(network).to(covariates)], 1)
        self.covariate_width = self.tensor(covariates.shape[1])
        self._initialize_modules()
        rng = np.random.default_rng(self.seed)
        excluded_ids = network.get_excluded_ids().to(self.device)
        edge_count = network.edge_count if network.non_link_count else 0  # an edge needs a negative to learn from
        edges = self.space.decode(self.edge_ids[:edge_count])
        order = shuffle_examples(self.vocabulary, edges.T.flatten().cpu().numpy(), np.full(edge_count, 2), self.seed)
        edges = edges[:, self.tensor(order)]
        validation_count = self._count_validation_examples(edge_count, MAX_VALIDATION_EDGE_COUNT)
        validation = (
            self._create_validation(edges[:, :validation_count], excluded_ids, rng) if validation_count else None
        )
        training_edges = edges[:, validation_count:]
        training_graph = Graph(training_edges, self.space.node_count)

        def compute_batch_loss(indices: Tensor, generator: torch.Generator) -> Tensor:
            batch = self._sample_batch(training_edges[:, indices], excluded_ids, generator)
            if self.trainer_config.mask_target_edges:
                self._training_graph = training_graph.drop_edges(indices)
            loss = self.compute_loss(batch)
            self._training_graph = training_graph
            return loss

        self._training_graph = training_graph
        self._train_modules(training_edges.shape[1], compute_batch_loss, validation, progress)
        self._training_graph = None

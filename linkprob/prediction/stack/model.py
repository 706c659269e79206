"""The recommended model for networks."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linkprob.core.features import Features, stack_features
from linkprob.core.ranker import RankerSchedule, train_ranker
from linkprob.data.network import Network
from linkprob.prediction.base import DEFAULT_MISSING_SHARE
from linkprob.prediction.stack.calibration import sample_pairs, solve_mean_shift, solve_weighted_shift
from linkprob.prediction.stack.feature_fitting import FeatureSettings, PreviousFeatures, fit_feature_sets
from linkprob.prediction.stack.features.spectral import RANK_CHOICES, select_rank
from linkprob.prediction.stack.features.walk import MAX_LENGTH_CHOICES, select_max_length
from linkprob.prediction.stack.folds import Fold
from linkprob.prediction.stack.node_content import convert_wide_covariates
from linkprob.prediction.stack.plan import (
    TrainingPlan,
    build_training_folds,
    is_ranker_reusable,
    select_fold_count,
    select_plan,
)
from linkprob.prediction.stack.ranker_training import build_loss_function, select_held_out
from linkprob.prediction.stack.scorer import StackScorer
from linkprob.prediction.stack.windows import measure_window
from linkprob.training.progress import ProgressCallback, ProgressEvent
from linkprob.validation import (
    Auto,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_non_negative,
    validate_positive,
    validate_unless_auto,
)

WARM_SAMPLE_FRACTION = 0.15  # of the non-links from which a full fit estimates the score shift
UNKNOWN_SHIFT_FOLD_COUNT = 6


class Stack(StackScorer, registry_name="stack"):
    """Hides folds of the edges, computes features of pairs without them, and learns to tell them from non-links.

    A score is the ranker's log-likelihood ratio plus the prior log-odds. The prior of a pair marked unknown is the
    network's density, and that of a recorded non-link follows from `missing_share`.

    Args:
        missing_share: The assumed fraction of the true links that the data records as non-links. In a forecast, it is
            the fraction of the edges that the next window adds.
        dim: The dimension of the LPCM whose distances are among the features.
        folds: How often to hide a tenth of the edges, or "auto" for 30 on small networks down to 1 on large ones.
        forecast: True predicts future contacts, repeats included, and False randomly missing links. "auto" follows the
            protocol that split the data, and else learns both kinds of new link where the network has times.
        clusters: The number of groups in the LPCM.
        walk_steps: The length of the exact walks: 8, 12, ..., 24, 0 for none, or "auto" to choose by the cost.
        sketch_size: The dimension of the random projections of walks.
        spectral_rank: The rank of the adjacency matrix's approximation: 4, 8, ..., 256, 0 for none, or "auto".
        component_count: The number of principal components of the node features.
        member_count: The networks in the ranker's ensemble.
        hidden_size: The units in each network's first hidden layer. The second has half as many.
        batch_size: The examples in a training step.
        epochs: The passes over the examples, as far as `min_steps` and `max_steps` allow.
        min_steps: The minimum number of training steps.
        max_steps: The maximum number of training steps. It overrides `min_steps`.
        learning_rate: AdamW's peak learning rate.
        weight_decay: AdamW's weight decay.
        score_noise: The assumed standard deviation of a score's error, which tempers listed probabilities near 1.
        max_scanned_pairs: Up to this many pairs, a search scores them all. Above it, it scores a shortlist.
        shortlist_size: The pairs in that shortlist from each length of random walk.
        search_walks: The random walks of each length, or "auto" for 40 an edge, within 1 to 20 million.
    """

    refit_start = "removed_edges_fit"  # a ranker trained on unknown pairs does not suit recorded non-links
    _min_gpu_size = 20_000

    def __init__(
        self,
        missing_share: float = DEFAULT_MISSING_SHARE,
        dim: int = 6,
        folds: int | Auto = "auto",
        seed: int = 0,
        device: str | torch.device = "auto",
        *,
        forecast: bool | Auto = "auto",
        clusters: int = 4,
        walk_steps: int | Auto = "auto",
        sketch_size: int = 48,
        spectral_rank: int | Auto = "auto",
        component_count: int = 256,
        member_count: int = 4,
        hidden_size: int = 64,
        batch_size: int = 512,
        epochs: int = 8,
        min_steps: int = 300,
        max_steps: int = 4000,
        learning_rate: float = 0.008,
        weight_decay: float = 0.3,
        score_noise: float = 0.3,
        max_scanned_pairs: int = 1_000_000,
        shortlist_size: int = 100_000,
        search_walks: int | Auto = "auto",
    ) -> None:
        super().__init__(seed, device)
        self.missing_share = validate_positive("missing_share", missing_share, below=1)
        self.dim = validate_integer("dim", dim)
        self.folds = validate_unless_auto(validate_integer, "folds", folds)
        self.forecast = validate_unless_auto(validate_boolean, "forecast", forecast)
        self.clusters = validate_integer("clusters", clusters)
        self.walk_steps = validate_choice("walk_steps", walk_steps, ["auto", *MAX_LENGTH_CHOICES])
        self.sketch_size = validate_integer("sketch_size", sketch_size)
        self.spectral_rank = validate_choice("spectral_rank", spectral_rank, ["auto", *RANK_CHOICES])
        self.component_count = validate_integer("component_count", component_count)
        self.member_count = validate_integer("member_count", member_count)
        self.hidden_size = validate_integer("hidden_size", hidden_size, minimum=2)
        self.batch_size = validate_integer("batch_size", batch_size)
        self.epochs = validate_integer("epochs", epochs)
        self.min_steps = validate_integer("min_steps", min_steps)
        self.max_steps = validate_integer("max_steps", max_steps)
        self.learning_rate = validate_positive("learning_rate", learning_rate)
        self.weight_decay = validate_non_negative("weight_decay", weight_decay)
        self.score_noise = validate_positive("score_noise", score_noise)
        self.max_scanned_pairs = validate_integer("max_scanned_pairs", max_scanned_pairs, minimum=0)
        self.shortlist_size = validate_integer("shortlist_size", shortlist_size)
        self.search_walks = validate_unless_auto(validate_integer, "search_walks", search_walks)

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        network = convert_wide_covariates(network)
        previous_details = {} if self.previous_fit is None else self.previous_fit.details()
        plan = select_plan(network, self.forecast, previous_details.get("target"))
        self.is_forecast = self.tensor(plan.target == "future")
        self._set_priors(network)
        details = self._reuse_ranker(network, plan, progress) or self._fit_from_scratch(network, plan, progress)
        non_link_prior, unknown_prior = self.prior_log_odds.sigmoid().tolist()
        details |= {"prior_of_a_non_link": non_link_prior, "prior_of_an_unknown_pair": unknown_prior}
        self.set_fit_metadata(**details)
        sample_fraction = WARM_SAMPLE_FRACTION if details["reused_ranker"] else 1.0
        if self.is_forecast:
            self._calibrate_forecast(details["repeat_rate"], details["known_node_rate"], sample_fraction)
        else:
            self.score_shift += self._estimate_score_shift(sample_fraction)

    def _set_priors(self, network: Network) -> None:
        link_odds = (network.edge_count + 0.5) / (network.non_link_count + 0.5)
        non_link_log_odds = math.log(link_odds * self.missing_odds)
        self.prior_log_odds = self.tensor([non_link_log_odds, math.log(link_odds)], torch.float32)
        self.prior = self.tensor(non_link_log_odds, torch.float32).double().sigmoid()
        self.repeat_log_odds = self.tensor(0.0, torch.float32)
        self.unknown_shift = self.tensor(0.0, torch.float32)
        self.score_shift = self.tensor(0.0, torch.float32)
        self.has_score_shift = self.tensor(True)

    def _build_feature_settings(self, walk_steps: int, spectral_rank: int) -> FeatureSettings:
        return FeatureSettings(
            self.dim, self.clusters, walk_steps, self.sketch_size, spectral_rank, self.component_count
        )

    def _fit_from_scratch(self, network: Network, plan: TrainingPlan, progress: ProgressCallback) -> dict[str, Any]:
        """Fit the features and the ranker, and return the fit's details."""
        generator = self.create_generator()
        fold_count = select_fold_count(network) if self.folds == "auto" else self.folds
        rng = np.random.default_rng(self.seed)
        folds = build_training_folds(network, plan.target, fold_count, self.missing_share, rng, generator)
        settings = self._build_feature_settings(
            walk_steps=select_max_length(network) if self.walk_steps == "auto" else int(self.walk_steps),
            spectral_rank=select_rank(network) if self.spectral_rank == "auto" else int(self.spectral_rank),
        )
        networks = [network, *(fold.network for fold in folds)]
        feature_sets = fit_feature_sets(networks, settings, generator, progress, self.checkpoint)
        self.features = next(feature_sets)
        self.features.freeze_names(self.space)
        unknown_pairs = sample_pairs(self.space, self.unknown_ids, self.seed)
        fold_features = []
        unknown_features: list[Features] = []
        for index, fold in enumerate(folds, 1):
            progress(ProgressEvent("describing hidden pairs", index, len(folds)))
            feature_set = next(feature_sets)
            fold_features.append(feature_set.extract(fold.pairs, self.space))
            hides_pairs = len(fold.network.unknown_ids) > len(network.unknown_ids)
            if hides_pairs and len(unknown_features) < UNKNOWN_SHIFT_FOLD_COUNT:
                unknown_features.append(feature_set.extract(unknown_pairs, self.space))
        if folds:
            self._train_ranker(folds, fold_features, generator, progress)
        else:  # an untrained ranker returns 0, so every pair keeps its prior
            sample = torch.zeros(1, len(self.features.names), dtype=torch.float32, device=self.device)
            self.ranker.reset_parameters(sample, self.member_count, self.hidden_size, generator)
        if unknown_features:
            self._calibrate_unknown_pairs(unknown_pairs, unknown_features)
        return {
            **plan._asdict(),
            "folds": len(folds),
            "walk_steps": settings.walk_steps,
            "spectral_rank": settings.spectral_rank,
            "ranker_edge_count": network.edge_count,
            "reused_ranker": False,
            **(measure_window(folds[0]) if plan.target == "future" else {}),
        }

    def _reuse_ranker(self, network: Network, plan: TrainingPlan, progress: ProgressCallback) -> dict[str, Any] | None:
        """Refit only the features, if a warm start's ranker still suits `network`. Return the fit's details if so."""
        previous = self.previous_fit
        if previous is None:
            return None
        node_indices = self.tensor(previous.vocabulary.lookup(self.vocabulary.names))
        if not is_ranker_reusable(previous, network, plan, int((node_indices >= 0).sum())):
            return None
        details = previous.details()
        settings = self._build_feature_settings(details["walk_steps"], details["spectral_rank"])
        start = PreviousFeatures(previous.features, node_indices)
        (self.features,) = fit_feature_sets([network], settings, self.create_generator(), progress, None, start)
        self.features.freeze_names(self.space)
        if self.features.names != previous.features.names:
            return None
        self.ranker = copy.deepcopy(previous.ranker)
        self.unknown_shift = previous.unknown_shift.clone()
        return details | {"reused_ranker": True}

    def _train_ranker(
        self, folds: list[Fold], fold_features: list[Features], generator: torch.Generator, progress: ProgressCallback
    ) -> None:
        features = torch.cat([stack_features(columns, self.features.names) for columns in fold_features])
        fold_features.clear()  # frees the copy
        self.ranker.reset_parameters(features, self.member_count, self.hidden_size, generator)
        features = self.ranker.standardize(features)
        compute_loss = build_loss_function(self.ranker, features, folds)
        is_held_out = select_held_out(self.space.encode(torch.cat([fold.pairs for fold in folds], 1)))
        schedule = RankerSchedule(
            step_count=min(max(self.epochs * len(features) // self.batch_size, self.min_steps), self.max_steps),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )
        train_ranker(self.ranker, compute_loss, is_held_out, schedule, generator, progress, self.checkpoint)

    @torch.no_grad()
    def _calibrate_unknown_pairs(self, pairs: Tensor, fold_features: list[Features]) -> None:
        """Give a sample of the unknown pairs the mean probability that it has in folds, where the ranker is unbiased.

        Both means estimate the same fraction of links, however the unknown pairs were chosen.
        """
        features = torch.cat([stack_features(columns, self.features.names) for columns in fold_features])
        fold_probabilities = (self._run_ranker(features) + self.prior_log_odds[1]).sigmoid()
        self.unknown_shift += solve_mean_shift(self(pairs), float(fold_probabilities.mean()))

    def _calibrate_forecast(self, repeat_rate: float, known_node_rate: float, sample_fraction: float) -> None:
        """Shift the priors, so that the next window is expected to have the rates of the latest one."""
        edges = sample_pairs(self.space, self.edge_ids, self.seed)
        self.repeat_log_odds += solve_mean_shift(self.score_numbers(edges), repeat_rate)
        pairs, weights = self._sample_non_links(sample_fraction)
        weights *= (self.features.graph.degrees[pairs] > 0).all(0)
        if weights.any():
            expected_count = known_node_rate * len(self.edge_ids) * self.missing_odds
            self.prior_log_odds[0] += solve_weighted_shift(self.score_numbers(pairs), weights, expected_count)

"""The classifier of Brew and Salter-Townshend (2010)."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.ops.module import StateMigration, rename_keys
from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.base import DEFAULT_MISSING_SHARE, Predictor
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.lpcm.calibration import fit_isotonic_curve
from linkprob.prediction.lpcm.fit import FitConfig
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.svm.config import C_VALUES, METRICS, WIDTHS, SVMConfig
from linkprob.prediction.svm.kernel_svm import KernelSVM, standardize_features
from linkprob.prediction.svm.mapping import compute_decisions, map_pairs, map_pairs_out_of_fold
from linkprob.prediction.svm.sampling import PairSample, add_self_links, sample_training_pairs
from linkprob.prediction.top_neighbors import rerank_shortlists
from linkprob.prediction.top_pairs import TopKPairs
from linkprob.training.progress import ProgressCallback, ProgressEvent
from linkprob.validation import (
    Auto,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_positive,
    validate_unless_auto,
)
lazy from linkprob.prediction.svm.solver import fit_platt_scaling, search_grid

MAX_EXACT_SEARCH_PAIRS = 1_000_000
SHORTLIST_SIZE = 20_000
SHORTLIST_SIZE_PER_NODE = 100


class LPCMSVM(Predictor, registry_name="lpcm_svm"):
    """An SVM over an LPCM's score P of a pair, alone or with the positions, variances and P's derivatives.

    The paper's forms are linear on P, rbf on P, and rbf on all features.

    Args:
        features: "P" or "all".
        kernel: "linear" or "rbf".
        C: The SVM's penalty on errors, or "auto" to search the paper's grid by cross-validation.
        width: The RBF kernel's width, or "auto" likewise.
        class_weight: None, or "balanced" to weight links and non-links equally.
        metric: What the search optimizes. "hinge" is the SVM's own loss, which tracks accuracy with less noise. The
            paper has "accuracy".
        cross_fit: The number of folds, to take each training pair's features from a fit without it. The paper has 0.
        self_links: Whether to train on each node paired with itself, as the paper does.
        max_pairs: The limit on training pairs. Larger networks are sampled, and the probabilities corrected for that.
        dim: As in `LPCM`, except that "auto" selects by BIC, as the paper does.
        clusters: As in `LPCM`.
        degree_effects: As in `LPCM`.
        missing_share: As in `LPCM`.
    """

    gives_probabilities = True
    _min_gpu_size = 20_000
    state_migrations: ClassVar[dict[int, StateMigration]] = {
        2: rename_keys({"machine": "svm", "calibration": "platt_parameters"})
    }

    platt_parameters: Tensor  # the slope and the intercept, from decision values to log-odds

    def __init__(
        self,
        features: str = "all",
        kernel: str = "rbf",
        C: float | Auto = "auto",
        width: float | Auto = "auto",
        class_weight: str | None = None,
        metric: str = "hinge",
        cross_fit: int = 0,
        self_links: bool = False,
        max_pairs: int = 5000,
        dim: int | Auto = 2,
        clusters: int | Auto = "auto",
        degree_effects: bool | str = False,
        seed: int = 0,
        device: str | torch.device = "auto",
        missing_share: float = DEFAULT_MISSING_SHARE,
    ) -> None:
        super().__init__(seed, device)
        self.features = validate_choice("features", features, ["P", "all"])
        self.kernel = validate_choice("kernel", kernel, ["linear", "rbf"])
        self.C = validate_unless_auto(validate_positive, "C", C)
        self.width = validate_unless_auto(validate_positive, "width", width)
        self.class_weight = validate_choice("class_weight", class_weight, [None, "balanced"])
        self.metric = validate_choice("metric", metric, METRICS)
        self.cross_fit = validate_integer("cross_fit", cross_fit, minimum=2) if cross_fit else 0
        self.self_links = validate_boolean("self_links", self_links)
        self.max_pairs = validate_integer("max_pairs", max_pairs, minimum=100)
        self.lpcm = LPCM(
            "bic" if dim == "auto" else dim,
            clusters,
            degree_effects=degree_effects,
            seed=seed,
            device=device,
            missing_share=missing_share,
            membership_covariates=[],
        )
        self.dim = dim if dim == "auto" else self.lpcm.dim
        self.clusters = self.lpcm.clusters
        self.degree_effects = self.lpcm.degree_effects
        self.missing_share = self.lpcm.missing_share
        self.svm = KernelSVM()
        self.declare("platt_parameters")

    def sample_pairs(self, network: Network, rng: np.random.Generator) -> PairSample:
        """Draw the training pairs."""
        sample = sample_training_pairs(network, self.max_pairs, rng)
        return add_self_links(sample, len(network.vocabulary), rng) if self.self_links else sample

    def compute_training_features(
        self,
        networks: Sequence[Network],
        samples: Sequence[PairSample],
        posterior: Posterior,
        config: FitConfig,
        generator: torch.Generator,
    ) -> list[Tensor]:
        """Return Tensor[pair_count, feature_count] for each network's sample. `posterior` has a fit for each."""
        if self.cross_fit:
            mappings = map_pairs_out_of_fold(networks, samples, posterior, self.cross_fit, config, generator)
        else:
            mappings = [
                map_pairs(posterior.select_fits(fit), config.covariate_encoder, network, sample.pairs)
                for fit, (network, sample) in enumerate(zip(networks, samples, strict=True))
            ]
        return mappings if self.features == "all" else [mapping[:, :1] for mapping in mappings]

    def select_config(self, features: Tensor, labels: np.ndarray) -> SVMConfig:
        """Resolve `C` and `width` on training `features`, Tensor[pair_count, feature_count], and their `labels`."""
        c_values = C_VALUES if self.C == "auto" else [self.C]
        widths = WIDTHS if self.width == "auto" else [self.width]
        if self.kernel == "linear":
            widths = [1.0]  # unused
        # The grids start with their smoothest values, which win a tie.
        configs = [SVMConfig(self.kernel, C, width, self.class_weight) for C, width in product(c_values, widths)]
        central_config = configs[0]._replace(C=c_values[len(c_values) // 2], width=widths[len(widths) // 2])
        return search_grid(standardize_features(features), labels, configs, self.metric) or central_config

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        warm_start = False if self.previous_fit is None else self.previous_fit.lpcm
        self.lpcm.fit(network, progress, self.checkpoint.directory, warm_start=warm_start)
        sample = self.sample_pairs(network, np.random.default_rng(self.seed))
        progress(ProgressEvent("mapping the pairs"))
        fit_config = self.lpcm.build_fit_config(network)._replace(effect_kind=self.lpcm.posterior.effect_kind_name)
        best_start = self.lpcm.posterior.select_fits(0)
        (features,) = self.compute_training_features(
            [network], [sample], best_start, fit_config, self.create_generator()
        )
        progress(ProgressEvent("choosing C and the width"))
        config = self.select_config(features, sample.labels)
        self.svm.fit(features, sample.labels, config)

        is_observed = (sample.pairs[0] != sample.pairs[1]).numpy()  # unlike a self-link
        slope, intercept = fit_platt_scaling(standardize_features(features), sample.labels, config, is_observed)
        intercept -= sample.log_odds_bias
        self.platt_parameters = self.tensor([slope, intercept], torch.float64)
        is_sampled = bool(is_observed.sum() < network.edge_count + network.non_link_count)
        # The SVM's own boundary is the threshold, unless sampling has shifted it.
        if slope > 0 and (self.class_weight or not is_sampled):
            self.threshold = self.tensor(intercept, torch.float32)

        hyperparameters = {"C": config.C, "width": config.width} if self.kernel == "rbf" else {"C": config.C}
        lpcm_details = self.lpcm.details()
        self.set_fit_metadata(
            **hyperparameters,
            training_pairs=len(sample.labels),
            pairs_were_sampled=is_sampled,
            support_vectors=len(self.svm.support_vectors),
            dim=lpcm_details["dim"],
            clusters=lpcm_details["clusters"],
        )

    def forward(self, pairs: Tensor) -> Tensor:
        covariates = self.lpcm.covariate_encoder(pairs)
        decisions = compute_decisions(
            self.svm, self.lpcm.posterior, pairs, covariates, symmetric=self.space.is_symmetric
        )
        slope, intercept = self.platt_parameters
        return (slope * decisions + intercept).float()

    def _search_pairs(self, best: TopKPairs) -> None:
        """On a large network, rerank the LPCM's best pairs."""
        if self.space.pair_count <= MAX_EXACT_SEARCH_PAIRS:
            super()._search_pairs(best)
            return
        shortlist = TopKPairs(max(SHORTLIST_SIZE, best.k), self.space, best.excluded_ids, best.allowed)
        self.lpcm._search_pairs(shortlist)
        best.update(shortlist.pairs, self.score_numbers(shortlist.pairs))

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        """In a large query, rerank the LPCM's best targets."""
        if allowed.query_count * allowed.node_count <= MAX_EXACT_SEARCH_PAIRS:
            return super()._iterate_top_neighbors(allowed, k)
        shortlists = self.lpcm._iterate_top_neighbors(allowed, max(SHORTLIST_SIZE_PER_NODE, k))
        return rerank_shortlists(allowed, shortlists, k, self.score_numbers)

    @cached_property
    def _non_link_scores(self) -> np.ndarray:
        """This model's scores of the pairs in the LPCM's `non_link_sample`."""
        return self.score_numbers(self.lpcm.non_link_sample.pairs).cpu().numpy()

    def _compute_non_link_probabilities(self, pairs: Tensor, scores: Tensor) -> Tensor:
        """Return the mean of the LPCM's probabilities over the non-links that the SVM scores alike."""
        if not self.lpcm.non_link_count:
            return torch.zeros_like(scores)
        sample = self.lpcm.non_link_sample
        lpcm_probabilities = np.interp(sample.scores, *self.lpcm.compute_calibration_curve(self.missing_share))
        return fit_isotonic_curve(self._non_link_scores, lpcm_probabilities, sample.weights).evaluate(scores)

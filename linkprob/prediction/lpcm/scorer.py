"""The link predictions of a fitted LPCM: scores, searches, explanations and missing-link probabilities."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.base import Predictor
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.lpcm.calibration import CalibrationCurve, NonLinkSample, fit_missing_link_curve
from linkprob.prediction.lpcm.counterfactual import compute_counterfactual_scores
from linkprob.prediction.lpcm.explanation import list_reasons
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.lpcm.predictive import average_log_odds
from linkprob.prediction.lpcm.search import KDTree, search_tree
from linkprob.prediction.lpcm.top_neighbors import search_neighbors
from linkprob.prediction.top_pairs import TopKPairs

MAX_NON_LINK_SAMPLE_SIZE = 50_000
TOP_NON_LINK_COUNT = 2000  # found exactly when the non-links are sampled


class LPCMScorer(Predictor):
    """Answers queries from the attributes that `LPCM` fits."""

    gives_probabilities = True
    gives_explanations = True
    _max_scanned_pairs_per_node = 32  # a k-d tree costs more

    posterior: Posterior
    covariate_encoder: CovariateEncoder
    objective: str
    reweighting_power: Tensor  # of the counterfactual scores

    def forward(self, pairs: Tensor) -> Tensor:
        return average_log_odds(self.posterior.predict_log_odds(pairs[None], self.covariate_encoder(pairs)[None]))

    def _search_pairs(self, best: TopKPairs) -> None:
        covariate_bounds = self.covariate_encoder.compute_bounds()
        # A mean over the starts can exceed the threshold only where one of them does.
        for fit in range(self.posterior.fit_count):
            search_tree(KDTree(self.posterior, fit, covariate_bounds), self.score_numbers, best)

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        if allowed.max_pair_count <= self._max_scanned_pairs_per_node * allowed.query_count:
            return super()._iterate_top_neighbors(allowed, k)
        return search_neighbors(allowed, k, self.posterior, self.covariate_encoder, self.space.side, self.score_numbers)

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        return list_reasons(self.posterior, self.covariate_encoder, pairs, scores, evidence)

    @property
    def non_link_count(self) -> int:
        return self.space.pair_count - len(self.edge_ids) - len(self.unknown_ids)

    @cached_property
    def non_link_sample(self) -> NonLinkSample:
        """All non-links, or in a large network the best ones and a sample of the others."""
        excluded_ids = torch.cat([self.edge_ids, self.unknown_ids]).sort().values
        rng = np.random.default_rng(self.seed)
        pairs = self.space.sample_pairs_excluding(excluded_ids, MAX_NON_LINK_SAMPLE_SIZE, rng)
        scores, order = self.score_numbers(pairs).sort(descending=True, stable=True)
        pairs = pairs[:, order]
        top_count = len(scores)
        if self.non_link_count > MAX_NON_LINK_SAMPLE_SIZE:
            best = self._find_top_pairs(TOP_NON_LINK_COUNT, excluded_ids)
            is_below_top = scores < best.threshold
            pairs = torch.cat([best.pairs, pairs[:, is_below_top]], 1)
            scores = torch.cat([best.scores, scores[is_below_top]])
            top_count = len(best.scores)
        return NonLinkSample(pairs, scores.double().cpu().numpy(), top_count, self.non_link_count)

    @cached_property
    def _counterfactual_scores(self) -> np.ndarray:
        """[edge_count], the score that each edge would have if it were recorded as a non-link."""
        edges = self.space.decode(self.edge_ids)
        covariates = self.covariate_encoder(edges)
        power = float(self.reweighting_power)
        scores = compute_counterfactual_scores(self.posterior, edges, covariates, self.objective, power)
        return scores.double().cpu().numpy()

    def compute_calibration_curve(self, missing_share: float) -> CalibrationCurve:
        """Return the map from a non-link's score to the probability that it is a missing link."""
        ratio_noise = self.details().get("calibration_noise", 0.0)  # earlier releases had none
        with self._use_inference_mode():
            return fit_missing_link_curve(self.non_link_sample, self._counterfactual_scores, missing_share, ratio_noise)

    def _compute_non_link_probabilities(self, pairs: Tensor, scores: Tensor) -> Tensor:
        if not self.non_link_count:
            return torch.zeros_like(scores)
        return self.compute_calibration_curve(self.missing_share).evaluate(scores)

"""An SVM that scikit-learn fits, stored and evaluated as tensors."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import State, StateModule, rename_keys
from linkprob.ops.standardizer import Standardizer
from linkprob.prediction.svm.config import SVMConfig
lazy from linkprob.prediction.svm.solver import fit_svc

MIN_FEATURE_STD = 1e-9
ELEMENTS_PER_KERNEL_VALUE = 4


def _fit_standardizer(features: Tensor) -> Standardizer:
    return Standardizer().fit(features.double(), min_std=MIN_FEATURE_STD, constant_scale=1.0)


def standardize_features(features: Tensor) -> np.ndarray:
    """Return the solver's input for a Tensor[row_count, feature_count], as `KernelSVM.fit` computes it."""
    return _fit_standardizer(features)(features.double()).cpu().numpy()


def _migrate_to_version_2(state: State) -> State:
    state = rename_keys({"centre": "standardizer.mean", "vectors": "support_vectors"})(state)
    state["standardizer.inverse_std"] = 1 / state.pop("scale")
    return state


class KernelSVM(StateModule):
    """decision(x) = Σ_j weights_j K(x, support_vectors_j) + intercept, for standardized x."""

    state_migrations: ClassVar = {2: _migrate_to_version_2}

    support_vectors: Tensor  # [vector_count, feature_count]
    weights: Tensor  # [vector_count]
    intercept: Tensor
    gamma: Tensor  # 0 for the linear kernel

    def __init__(self) -> None:
        super().__init__()
        self.standardizer = Standardizer()
        self.declare("support_vectors", "weights", "intercept", "gamma")

    @property
    def feature_count(self) -> int:
        return self.support_vectors.shape[1]

    def fit(self, features: Tensor, labels: np.ndarray, config: SVMConfig) -> Self:
        """Fit to a Tensor[row_count, feature_count] and boolean `labels`. With one class, every decision is 0."""
        features = features.double()
        self.standardizer = _fit_standardizer(features)
        self.gamma = features.new_tensor(0.0 if config.kernel == "linear" else config.gamma)
        if labels.all() or not labels.any():
            self.support_vectors = features.new_empty(0, features.shape[1])
            self.weights = features.new_empty(0)
            self.intercept = features.new_zeros(())
            return self
        svc = fit_svc(self.standardizer(features).cpu().numpy(), labels, config)
        self.support_vectors = features.new_tensor(svc.support_vectors_)
        self.weights = features.new_tensor(svc.dual_coef_[0])
        self.intercept = features.new_tensor(svc.intercept_[0])
        return self

    def forward(self, features: Tensor) -> Tensor:
        """Map Tensor[row_count, feature_count] to Tensor[row_count] of decision values in float64."""
        points = self.standardizer(features.double())
        if not self.gamma:
            return points @ (self.weights @ self.support_vectors) + self.intercept
        elements_per_row = ELEMENTS_PER_KERNEL_VALUE * max(len(self.support_vectors), 1)
        decisions = []
        for chunk in points.split(max(get_chunk_size(points.device) // elements_per_row, 1)):
            kernel = torch.cdist(chunk, self.support_vectors).square_().mul_(-self.gamma).exp_()
            decisions.append(kernel @ self.weights)
        return torch.cat(decisions) + self.intercept

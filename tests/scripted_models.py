"""Models with known scores, for tests of evaluation and reporting."""

import torch

from linkprob.completion.base import Completer
from linkprob.prediction.base import Predictor


class ConstantCompleter(Completer):
    def __init__(self, value=0.0, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.value = value

    def _fit(self, links, progress):
        pass

    def forward(self, queries):
        return torch.full((queries.query_count, len(self.vocabulary)), self.value)


class FailingCompleter(ConstantCompleter):
    def forward(self, queries):
        raise ZeroDivisionError("scripted failure")


class ConstantPredictor(Predictor):
    gives_probabilities = True

    def __init__(self, value=0.0, missing_share=0.1, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.value = value
        self.missing_share = missing_share

    def _fit(self, network, progress):
        pass

    def forward(self, pairs):
        return torch.full((pairs.shape[1],), self.value)


class UnknownPairPredictor(Predictor):
    """Scores the pairs that training marks as unknown, as a model that memorizes the recorded pairs would."""

    def _fit(self, network, progress):
        pass

    def forward(self, pairs):
        return self.is_unknown(pairs).float()


class IsolationPredictor(Predictor):
    """Scores the ends that have no training edge, which in an edge list must have a test edge."""

    def _fit(self, network, progress):
        self.is_isolated = network.degrees() == 0

    def forward(self, pairs):
        return self.is_isolated[pairs].sum(0).float()

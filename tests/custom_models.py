"""The user-defined models that the manual and the notebooks of release 0.1.0 show.

Saved fixtures name this module and these classes, so both stay as they are.
"""

from linkprob.completion.base import Completer
from linkprob.completion.cgraph import CGraph
from linkprob.prediction.base import Predictor


class DegreeSum(Predictor):
    """score(a, b) = degree(a) ** power + degree(b) ** power"""

    def __init__(self, power=0.5, seed=0, device="auto"):
        super().__init__(seed, device)
        self.power = power
        self.declare("strength")

    def _fit(self, network, progress):
        self.strength = self.tensor(network.degrees()).float() ** self.power

    def forward(self, pairs):
        return self.strength[pairs].sum(0)


class Novelty(Completer):
    """score(a) = cgraph(a) / count(a) ** power"""

    def __init__(self, power=0.5, seed=0, device="auto"):
        super().__init__(seed, device)
        self.power = power
        self.cgraph = CGraph(device=device)

    def _fit(self, links, progress):
        self.cgraph.fit_as_numbered(links)

    def forward(self, queries):
        return self.cgraph(queries) / self.counts**self.power

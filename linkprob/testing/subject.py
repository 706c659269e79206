"""A model under test, with small data and queries of its task."""

import copy
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.data import simulate
from linkprob.data.columns import validate_context
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.prediction.base import Predictor

LINKS = simulate.teams(links=120, entities=45)
SMALLER_LINKS = simulate.teams(links=60, entities=20, seed=1)
PARTIAL_LINKS = [link[1:] for link in list(LINKS)[:20]] + [()]
CONTEXT = pd.DataFrame(
    {
        "customer": ["c1", "c2", "c3", "c1", None],
        "genres": ["war;drama", "drama", None, "war", "comedy"],
        "total": [0.5, 2, 3, None, 1],
    }
)

NETWORK = simulate.latent_clusters(30).network
SMALLER_NETWORK = simulate.latent_clusters(12).network
PAIRS = list(combinations(NETWORK.nodes, 2))


def require(condition: object, expectation: str) -> None:
    """`assert` that also holds under `python -O`."""
    if not condition:
        raise AssertionError(f"Expected {expectation}.")


def add_context(links: LinkSet, context: pd.DataFrame) -> LinkSet:
    """Return `links` with the rows of `context`, repeated as often as needed."""
    links = copy.copy(links)
    links.context = validate_context(context.iloc[np.arange(len(links)) % len(context)], len(links))
    return links


class Subject[ModelType: (Completer, Predictor)]:
    """Fits copies of `prototype`, which itself is never changed. With a `context`, all training links get it."""

    def __init__(self, prototype: ModelType, context: pd.DataFrame | None = None) -> None:
        self.context = context
        self.prototype: ModelType = prototype
        is_completer = isinstance(prototype, Completer)
        self.data: Any = LINKS if is_completer else NETWORK
        self.smaller_data: Any = SMALLER_LINKS if is_completer else SMALLER_NETWORK
        self.queries: list[Any] = list(PARTIAL_LINKS if is_completer else PAIRS)

    def fit(self, data: LinkSet | Network | None = None) -> ModelType:
        return self.prototype.clone().fit(self.prepare_data(self.data if data is None else data))

    def prepare_data(self, data: LinkSet | Network) -> Any:
        return add_context(data, self.context) if isinstance(data, LinkSet) and self.context is not None else data

    @cached_property
    def model(self) -> ModelType:
        """One fitted copy, shared by the checks that only query it."""
        return self.fit()

    @cached_property
    def scores(self) -> Tensor:
        return self.compute_scores(self.model)

    def compute_scores(self, model: Completer | Predictor) -> Tensor:
        return model.score(self.queries).cpu()

    def compute_top_table(self, model: Completer | Predictor) -> pd.DataFrame:
        if isinstance(model, Completer):
            return model.complete_many(self.queries, 5)
        return model.missing_links(5)

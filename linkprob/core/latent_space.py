"""The interface through which reports and goodness of fit use a latent space model."""

from typing import Any, Protocol, runtime_checkable

from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError


@runtime_checkable
class LatentSpaceModel(Protocol):
    """A fitted predictor that gives each node a position and a group. docs/lpcm.md describes these names."""

    @property
    def nodes(self) -> list[Name]: ...

    @property
    def positions(self) -> Tensor:
        """Tensor[node_count, dim]."""

    @property
    def position_sd(self) -> Tensor:
        """Tensor[node_count]."""

    @property
    def memberships(self) -> Tensor:
        """Tensor[node_count, group_count] of probabilities."""

    @property
    def terms(self) -> list[str]:
        """The names of the covariate terms."""

    @property
    def term_notes(self) -> list[str]:
        """Sentences on how the covariates became terms."""

    def details(self) -> dict[str, Any]: ...

    def node_table(self) -> pd.DataFrame: ...

    def coefficient_table(self) -> pd.DataFrame: ...

    def candidate_table(self) -> pd.DataFrame: ...

    def surprising_links(self, k: int = ...) -> pd.DataFrame: ...

    def simulate(self, seed: int = ...) -> Network: ...


def require_latent_space(model: object) -> None:
    """Refuse a model that is not a `LatentSpaceModel`."""
    if not isinstance(model, LatentSpaceModel):
        raise LinkprobError(f"model must have a latent space, as lpcm does; got {type(model).__name__}.")

"""What an extractor of pair features receives."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from linkprob.core.features import FeatureExtractor
from linkprob.data.network import Network
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.node_content import NodeContent

ENDS = ("source", "target")


class FitContext(NamedTuple):
    """The network of one fold, or the whole one, and the model's settings for features."""

    network: Network
    graph: Graph
    content: NodeContent | None
    walk_steps: int
    sketch_size: int
    spectral_rank: int
    generator: torch.Generator

    @property
    def device(self) -> torch.device:
        return self.generator.device


class PairBatch(NamedTuple):
    """The pairs to describe.

    Attributes:
        pairs: Tensor[2, pair_count]. Where the two ends are interchangeable, the source has the lower degree.
        canonical_pairs: The same pairs in the order of `PairSpace.canonicalize`.
        posterior: One fit of an LPCM to `graph`'s network.
        covariates: Tensor[term_count, pair_count] of standardized covariate terms.
        covariate_terms: Their names.
    """

    pairs: Tensor
    canonical_pairs: Tensor
    graph: Graph
    posterior: Posterior
    covariates: Tensor
    covariate_terms: list[str]


class PairFeatureExtractor(FeatureExtractor[PairBatch]):
    """`forward` returns a Tensor[pair_count] for each feature, under a name that starts with `group` and a dot."""

    group: ClassVar[str]

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        """Return whether the group is fitted and used on this network."""
        return True

    def fit(self, context: FitContext) -> None:
        """Fill the declared buffers. An extractor without state needs no override."""

"""All feature groups of `stack`, fitted to one network."""

from functools import cached_property
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from linkprob.core.features import Features, extract_features, stack_features
from linkprob.data.pairs import PairSpace
from linkprob.ops.module import State, StateModule
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor
from linkprob.prediction.stack.features.component import ComponentFeatures
from linkprob.prediction.stack.features.content import ContentFeatures
from linkprob.prediction.stack.features.covariate import CovariateFeatures
from linkprob.prediction.stack.features.direction import DirectionFeatures
from linkprob.prediction.stack.features.latent import LatentFeatures
from linkprob.prediction.stack.features.neighbors import NeighborFeatures
from linkprob.prediction.stack.features.node import NodeFeatures
from linkprob.prediction.stack.features.sketch import SketchFeatures
from linkprob.prediction.stack.features.spectral import SpectralFeatures
from linkprob.prediction.stack.features.time import TimeFeatures
from linkprob.prediction.stack.features.walk import WalkFeatures
from linkprob.prediction.stack.features.weight import WeightFeatures
from linkprob.prediction.stack.graph import Graph
from linkprob.serialization.json_tensor import decode_json, encode_json

EXTRACTOR_CLASSES: list[type[PairFeatureExtractor]] = [
    NeighborFeatures,
    ComponentFeatures,
    SketchFeatures,
    NodeFeatures,
    WalkFeatures,
    DirectionFeatures,
    LatentFeatures,
    CovariateFeatures,
    SpectralFeatures,
    ContentFeatures,
    WeightFeatures,
    TimeFeatures,
]


def _get_group(feature_name: str) -> str:
    return feature_name.partition(".")[0]


class FeatureSet(StateModule):
    """The saved `names` select the columns and the extractors, so a file is unaffected by groups added later."""

    encoded_names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        self.posterior = Posterior()
        self.covariate_encoder = CovariateEncoder()
        self.extractors = nn.ModuleDict()
        self._select_groups({extractor_class.group for extractor_class in EXTRACTOR_CLASSES})
        self.declare("encoded_names")

    @cached_property
    def names(self) -> list[str]:
        return decode_json(self.encoded_names)

    def _get_extractors(self) -> list[PairFeatureExtractor]:
        return cast("list[PairFeatureExtractor]", list(self.extractors.values()))

    def _select_groups(self, groups: set[str]) -> None:
        """Keep an extractor for each of `groups` and no other. One that was absent starts unfitted."""
        for extractor_class in EXTRACTOR_CLASSES:
            group = extractor_class.group
            if group in groups and group not in self.extractors:
                self.extractors[group] = extractor_class()
        for group in set(self.extractors) - groups:
            del self.extractors[group]

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        super()._load_from_state_dict(state_dict, prefix, *args)
        if len(self.encoded_names):  # torch loads the children next
            self._select_groups(set(map(_get_group, self.names)))
            self.extractors.to(self.encoded_names.device)

    @torch.no_grad()
    def fit(self, context: FitContext, posterior: Posterior, covariate_encoder: CovariateEncoder) -> Self:
        """Fit every applicable extractor. `posterior` holds one fit of an LPCM to the context's network."""
        self.graph = context.graph
        self.posterior = posterior
        self.covariate_encoder = covariate_encoder
        self._select_groups({extractor.group for extractor in EXTRACTOR_CLASSES if extractor.is_applicable(context)})
        for extractor in self._get_extractors():
            extractor.fit(context)
        return self

    def freeze_names(self, space: PairSpace) -> None:
        """Save the names of the features that apply to the fitted network, and drop the groups that have none."""
        offsets = self.graph.adjacency.offsets
        names = list(self.extract(space.decode(offsets.new_zeros(1)), space))
        if misnamed := [name for name in names if _get_group(name) not in self.extractors]:
            raise ValueError(f"The features {misnamed} must start with their extractor's group and a dot.")
        self.encoded_names = encode_json(names, offsets.device)
        self._select_groups(set(map(_get_group, names)))

    @torch.no_grad()
    def extract(self, pairs: Tensor, space: PairSpace) -> Features:
        """Return every feature of the canonical Tensor[2, pair_count] by name."""
        oriented_pairs = pairs
        if space.is_symmetric:
            source_degrees, target_degrees = self.graph.degrees[pairs]
            oriented_pairs = torch.where(source_degrees > target_degrees, pairs.flip(0), pairs)
        batch = PairBatch(
            pairs=oriented_pairs,
            canonical_pairs=pairs,
            graph=self.graph,
            posterior=self.posterior,
            covariates=self.covariate_encoder(pairs),
            covariate_terms=self.covariate_encoder.terms,
        )
        return extract_features(self._get_extractors(), batch)

    def forward(self, pairs: Tensor, space: PairSpace) -> Tensor:
        """Return Tensor[pair_count, len(names)]."""
        return stack_features(self.extract(pairs, space), self.names)

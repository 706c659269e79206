"""Named features. A fitted model saves the names that it was trained on, and they select its ranker's columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from linkprob.errors import LinkprobError
from linkprob.ops.module import StateModule

type Features = dict[str, Tensor]


class FeatureExtractor[Inputs](StateModule, ABC):
    """Computes one group of features. Their names have the form "group.feature".

    A name's meaning is frozen once released, because saved models rely on it. A changed feature gets a new name.
    """

    @abstractmethod
    def forward(self, inputs: Inputs) -> Features:
        """Return tensors of one shape by name, or an empty dict if the group does not apply to the data."""


def extract_features[Inputs](extractors: Iterable[FeatureExtractor[Inputs]], inputs: Inputs) -> Features:
    """Merge the features of all `extractors`, in order."""
    features: Features = {}
    for extractor in extractors:
        group_features = extractor(inputs)
        if duplicate_names := sorted(features.keys() & group_features.keys()):
            raise ValueError(f"{type(extractor).__name__} repeats the feature names {duplicate_names}.")
        features |= group_features
    return features


def stack_features(features: Mapping[str, Tensor], names: Sequence[str]) -> Tensor:
    """Return float32 Tensor[..., len(names)] with the features in the order of `names`. Others are ignored."""
    if missing_names := [name for name in names if name not in features]:
        raise LinkprobError(
            f"The model needs the features {missing_names}, which this linkprob lacks. Upgrade linkprob."
        )
    # Stacking along the last dimension directly would write with a stride, which is several times slower.
    return torch.stack([features[name].float() for name in names]).movedim(0, -1).contiguous()

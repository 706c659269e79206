"""The base of the feature groups."""

from typing import ClassVar

from torch import Tensor

from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.core.features import FeatureExtractor, Features

LOG_EPSILON = 1e-6


def compute_smoothed_log(values: Tensor) -> Tensor:
    return (values + LOG_EPSILON).log()


def name_by_column(group: str, column: str, features: Features) -> Features:
    """Name the features of one context or attribute column "group.feature[column]". An explanation lists them apart."""
    return {f"{group}.{name}[{column}]": values for name, values in features.items()}


class ShortlistExtractor(FeatureExtractor[Shortlist]):
    """`forward` returns a Tensor[query_count, width] for each name "group.feature".

    A subclass with state declares its buffers in a constructor without arguments, and fills them in `fit`. It is fitted
    for each fold, and never sees the links that the fold's queries come from.

    Attributes:
        group: The prefix of the feature names. `explain` shows it as a signal, with spaces for underscores.
        structure: The kind of structure in the data that the group counts toward. By default, it is its own kind.
        is_signal: Whether the features differ among a query's candidates. If not, no explanation lists the group.
    """

    group: ClassVar[str]
    structure: ClassVar[str | None] = None
    is_signal: ClassVar[bool] = True

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        """Return whether `data` has what the group needs."""
        return True

    def fit(self, data: SourceData, sources: Sources) -> None:
        """Compute the group's own state, if it has any. `sources` is already fitted on `data`."""

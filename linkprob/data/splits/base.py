"""The records of a split, and the choice of how much to hold out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from linkprob.data.cutoffs import Cutoff, get_mask_from_cutoff
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import validate_positive


class LinkSplit(NamedTuple):
    """Training links, and test links that each have one member hidden.

    Attributes:
        train: The training links.
        given: For each test link, the members that a model sees.
        hidden: For each test link, the member to find.
        notes: What a reader of the metrics should know about the test data. Do not modify the list.
        omitted: With `max_given`, the members of each test link that are neither given nor hidden.
        test: The whole test links in the same order, with their ids, times and context.
    """

    train: LinkSet
    given: list[tuple[Name, ...]]
    hidden: list[Name]
    notes: list[str] = []  # noqa: RUF012
    omitted: list[tuple[Name, ...]] | None = None
    test: LinkSet | None = None

    def __repr__(self) -> str:
        return f"LinkSplit({len(self.train):,} training links, {len(self.hidden):,} queries)"

    def get_test_link(self, row: int) -> tuple[Name, ...]:
        """Return all the members of a test link."""
        return (*self.given[row], self.hidden[row], *(self.omitted[row] if self.omitted else ()))


class BenchmarkRules(NamedTuple):
    """How the protocol "fixed_split" ranks the positive pairs.

    Attributes:
        main_metric: The name of the metric that orders models.
        hit_cutoffs: The values of K for hits@K.
        query_indices: [negative_count], the index of each negative pair's positive, or None if negatives are shared.
    """

    main_metric: str
    hit_cutoffs: tuple[int, ...]
    query_indices: np.ndarray | None

    def __repr__(self) -> str:
        return f"BenchmarkRules(main_metric={self.main_metric!r}, hit_cutoffs={self.hit_cutoffs})"


class PairSplit(NamedTuple):
    """A training network, and labeled test pairs.

    Attributes:
        train: The training network, in which no test pair is an edge.
        pairs: Tensor[2, pair_count] of node indices.
        labels: Boolean Tensor[pair_count], True for a link.
        natural: Whether links are as frequent among the test pairs as in the network.
        notes: What a reader of the metrics should know about the test data. Do not modify the list.
        removed_fraction: If the test links are a uniform sample of the edges and `train` records them as non-links,
            their fraction of all edges.
        shares_non_links: Whether each link of a `natural` split is ranked against all the test non-links, rather than
            against those of one of its ends.
        benchmark_rules: Set by "fixed_split", which tests every pair, and may allow a test pair to be a training edge.
        validation: A split with the same `train` and the given validation pairs.
    """

    train: Network
    pairs: Tensor
    labels: Tensor
    natural: bool
    notes: list[str] = []  # noqa: RUF012
    removed_fraction: float | None = None
    shares_non_links: bool = False
    benchmark_rules: BenchmarkRules | None = None
    validation: PairSplit | None = None

    def __repr__(self) -> str:
        test_counts = f"{len(self.labels):,} test pairs, {int(self.labels.sum()):,} of them links"
        return f"PairSplit({self.train.edge_count:,} training edges, {test_counts})"

    def get_warm_mask(self) -> Tensor:
        """Return a boolean Tensor[pair_count] that marks the test pairs whose ends both have a training edge."""
        has_edge = self.train.degrees() > 0
        return has_edge[self.pairs[0]] & has_edge[self.pairs[1]]

    def is_testable(self) -> bool:
        """Return whether those pairs include a link and a non-link."""
        labels = self.labels[self.get_warm_mask()]
        return bool(labels.any() and not labels.all())


type Splits = Sequence[LinkSplit] | Sequence[PairSplit]


def build_too_little_data_error(action: str, reason: str) -> LinkprobError:
    """Return the error for data that is too small to "split" or to "test"."""
    return LinkprobError(
        f"Too little data to {action}: {reason}. Use {format_setting('protocol', 'none')} to fit without testing."
    )


def compute_test_count(fraction: float, total_count: int) -> int:
    """Return `fraction` of `total_count`: at least one, but never all."""
    count = round(validate_positive("fraction", fraction, below=1) * total_count)
    return min(max(count, 1), max(total_count - 1, 0))


def get_latest_mask(
    times: np.ndarray | None, fraction: float | None, cutoff: Cutoff | None, default_fraction: float
) -> np.ndarray:
    """Mark the `times` from `cutoff` on, or else about `fraction` of them, with the cut between two distinct times."""
    if times is None:
        raise LinkprobError(
            f"A chronological split needs times. Name their column with {format_setting('data.time', 'COLUMN')}."
        )
    if cutoff is not None:
        if fraction is not None:
            raise LinkprobError(
                f"Give {format_setting('protocol.cutoff')} or {format_setting('protocol.fraction')}, not both."
            )
        return get_mask_from_cutoff(times, cutoff)
    test_count = compute_test_count(default_fraction if fraction is None else fraction, len(times))
    distinct_times, counts = np.unique(times, return_counts=True)
    if len(distinct_times) < 2:
        raise LinkprobError("A chronological split needs at least two distinct times.")
    later_counts = len(times) - counts.cumsum()[:-1]
    cut_index = np.abs(later_counts - test_count).argmin()
    return times > distinct_times[cut_index]

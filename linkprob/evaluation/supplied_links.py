"""The protocol "test_file" for link sets: test links that the user supplies."""

import numpy as np
lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.splits import LinkSplit, build_link_split
from linkprob.errors import LinkprobError


def count_training_occurrences(train: LinkSet, test: LinkSet) -> np.ndarray:
    """Return for each link of `test` the number of links of `train` that have exactly its members."""
    members = train.vocabulary.lookup(test.vocabulary.names)[test.members]
    has_new_member = np.bincount(test.get_link_indices()[members < 0], minlength=len(test)) > 0
    test_hashes = LinkSet.from_indices(train.vocabulary, members.clip(min=0), test.sizes).compute_hashes()
    training_hashes = np.sort(train.compute_hashes())
    counts = np.searchsorted(training_hashes, test_hashes, "right") - np.searchsorted(training_hashes, test_hashes)
    return np.where(has_new_member, 0, counts)


def _find_possible_copies(train: LinkSet, test: LinkSet) -> np.ndarray:
    """Mark the test links that may be the same records as training links. Each training link explains one."""
    may_be_copy = np.ones(len(test), dtype=bool)
    if train.times is not None and test.times is not None:
        may_be_copy = test.times <= train.times.max(initial=-np.inf)
    rows = np.flatnonzero(may_be_copy)
    hashes = pd.Series(test.compute_hashes()[rows])
    earlier_repeat_counts = hashes.groupby(hashes).cumcount().to_numpy()
    may_be_copy[rows] = earlier_repeat_counts < count_training_occurrences(train, test)[rows]
    return may_be_copy


def split_supplied_links(
    links: LinkSet, test: LinkSet | None = None, seed: int = 0, max_given: int | None = None
) -> list[LinkSplit]:
    """Train on all of `links`, and hide a random member of each link of `test`.

    A set of entities may recur, so a test link that repeats a training link is tested, and counted in the notes.
    Copies of the training data are not tested: `test` is refused if it holds nothing else, and loses them if it holds
    all of the training links, as a cumulative export does.
    """
    if not isinstance(test, LinkSet):
        raise LinkprobError(f"test must be a LinkSet; got {type(test).__name__}.")
    notes = []
    if untestable_count := np.count_nonzero(test.sizes < 2):
        notes.append(f"left out {untestable_count:,} test links with fewer than two members")
    test = test.select(np.flatnonzero(test.sizes > 1))
    if not len(test):
        raise LinkprobError("No test link has two members.")

    is_copy = _find_possible_copies(links, test)
    if is_copy.all():
        raise LinkprobError(
            f"All {len(test):,} test links repeat training links, so the metrics would only measure memorization. "
            "Supply links that the training data lacks, or give both files times that show the test links to be later."
        )
    copy_count = np.count_nonzero(is_copy)
    if copy_count and copy_count == np.count_nonzero(links.sizes > 1):
        notes.append(f"left out {copy_count:,} test links that are a copy of the whole training data")
        test = test.select(np.flatnonzero(~is_copy))
    if repeat_count := np.count_nonzero(count_training_occurrences(links, test)):
        notes.append(
            f"{repeat_count:,} of the {len(test):,} test links repeat a training link, "
            "and the metrics on new links exclude them"
        )
    return [build_link_split(links, test, np.random.default_rng(seed), max_given, notes)]

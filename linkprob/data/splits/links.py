"""Holding out links of a link set."""

from collections.abc import Sequence

import numpy as np
lazy import pandas as pd

from linkprob.data.column_kinds import is_customer_name
from linkprob.data.cutoffs import Cutoff
from linkprob.data.linkset import LinkSet
from linkprob.data.splits.base import LinkSplit, build_too_little_data_error, compute_test_count, get_latest_mask
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import validate_choice, validate_integer


def hide_members(links: LinkSet, rng: np.random.Generator) -> tuple[list[tuple[Name, ...]], list[Name]]:
    """Hide a random member of each link. Files are often sorted, so the last member would not be typical.

    Returns:
        The other members of each link, and its hidden member.
    """
    given = []
    hidden = []
    for link, index in zip(links, rng.integers(links.sizes).tolist(), strict=True):
        given.append(link[:index] + link[index + 1 :])
        hidden.append(link[index])
    return given, hidden


def build_link_split(
    train: LinkSet, test: LinkSet, rng: np.random.Generator, max_given: int | None, notes: Sequence[str] = ()
) -> LinkSplit:
    """Hide a random member of each link of `test`, and give the others, or a random `max_given` of them."""
    given, hidden = hide_members(test, rng)
    if max_given is None:
        return LinkSplit(train, given, hidden, list(notes), test=test)
    count = validate_integer("max_given", max_given)
    (order_rng,) = rng.spawn(1)  # leaves `rng` as it is, so that later folds hide the same members for any count
    shuffled = [tuple(members[index] for index in order_rng.permutation(len(members))) for members in given]
    note = f"each query gives at most {count:,} of a link's other members, and the remaining ones are candidates"
    omitted = [members[count:] for members in shuffled]
    return LinkSplit(train, [members[:count] for members in shuffled], hidden, [*notes, note], omitted, test)


def _hold_out_links(
    links: LinkSet,
    test_rows: np.ndarray,
    rng: np.random.Generator,
    max_given: int | None,
    training_rows: np.ndarray | None = None,
    notes: Sequence[str] = (),
) -> LinkSplit:
    if training_rows is None:
        training_rows = np.setdiff1d(np.arange(len(links)), test_rows)
    if not len(test_rows) or not links.sizes[training_rows].any():
        testable_count = np.count_nonzero(links.sizes > 1)
        raise build_too_little_data_error("split", f"{testable_count} links have two members or more")
    return build_link_split(links.select(training_rows), links.select(test_rows), rng, max_given, notes)


def _hold_out_masked_links(
    links: LinkSet,
    is_held_out: np.ndarray,
    max_queries: int,
    seed: int,
    max_given: int | None,
    notes: Sequence[str] = (),
) -> LinkSplit:
    """Train on none of the masked links, and test at most `max_queries` of them."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(is_held_out & (links.sizes > 1)))
    if is_held_out.any() and not len(rows):
        raise build_too_little_data_error("test", f"none of the {is_held_out.sum():,} held-out links has two members")
    test_rows = rows[: validate_integer("max_queries", max_queries)]
    return _hold_out_links(links, test_rows, rng, max_given, np.flatnonzero(~is_held_out), notes)


def split_links_randomly(
    links: LinkSet, fraction: float = 0.2, max_queries: int = 2000, seed: int = 0, max_given: int | None = None
) -> list[LinkSplit]:
    """Hold out `fraction` of the links that have two members or more, and at most `max_queries`."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(links.sizes > 1))
    test_count = min(compute_test_count(fraction, len(rows)), validate_integer("max_queries", max_queries))
    return [_hold_out_links(links, rows[:test_count], rng, max_given)]


def split_links_into_folds(
    links: LinkSet, folds: int = 5, seed: int = 0, max_given: int | None = None
) -> list[LinkSplit]:
    """Hold out each link that has two members or more in one of `folds` splits."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(links.sizes > 1))
    fold_count = validate_integer("folds", folds, minimum=2)
    if fold_count > len(rows):
        raise build_too_little_data_error(
            "split", f"{len(rows)} links have two members or more, which is fewer than folds={fold_count}"
        )
    return [_hold_out_links(links, test_rows, rng, max_given) for test_rows in np.array_split(rows, fold_count)]


def split_links_chronologically(
    links: LinkSet,
    fraction: float | None = None,
    max_queries: int = 2000,
    seed: int = 0,
    max_given: int | None = None,
    cutoff: Cutoff | None = None,
) -> list[LinkSplit]:
    """Hold out the links from `cutoff` on, or else the latest `fraction` (0.2), and test at most `max_queries`."""
    is_latest = get_latest_mask(links.times, fraction, cutoff, default_fraction=0.2)
    return [_hold_out_masked_links(links, is_latest, max_queries, seed, max_given)]


def _get_context_column(links: LinkSet, name: str | None) -> pd.Series:
    if links.context is None:
        raise LinkprobError(
            f"{format_setting('protocol', 'last_link')} needs each link's customer or other key in the context. "
            f"Name its column with {format_setting('data.context', 'COLUMN')} when the links are read."
        )
    names = links.context.columns.tolist()
    defaults = list(filter(is_customer_name, names)) or names
    return links.context[defaults[0] if name is None and len(defaults) == 1 else validate_choice("column", name, names)]


def split_last_links(
    links: LinkSet, column: str | None = None, max_queries: int = 2000, seed: int = 0, max_given: int | None = None
) -> list[LinkSplit]:
    """Hold out the last link of each value of the context's `column`, and test at most `max_queries` of those.

    By default the column is the customer, or the only one.
    A value's only link stays in training, as does a link without a value. Equal or absent times follow the row order.
    """
    values = _get_context_column(links, column)
    try:
        group_ids, _ = values.mask(values.eq("")).factorize()  # -1 for a missing value
    except TypeError as error:
        raise LinkprobError(f"The context column {values.name!r} must hold text or numbers: {error}.") from error
    order = np.arange(len(links)) if links.times is None else np.argsort(links.times, kind="stable")
    sorted_ids = pd.Series(group_ids[order])
    is_held_out = np.zeros(len(links), dtype=bool)
    is_held_out[order] = (sorted_ids >= 0) & sorted_ids.duplicated() & ~sorted_ids.duplicated(keep="last")
    if not is_held_out.any():
        raise build_too_little_data_error("split", f"no value of {values.name!r} has two links")

    notes = [
        f"held out the last link of each of the {is_held_out.sum():,} values of {values.name!r} with several links"
    ]
    if links.times is None:
        notes.append("the links have no times, so their order in the data decides which is last")
    if missing_count := np.count_nonzero(group_ids < 0):
        notes.append(f"{missing_count:,} links have no value of {values.name!r}, and stay in training")
    return [_hold_out_masked_links(links, is_held_out, max_queries, seed, max_given, notes)]

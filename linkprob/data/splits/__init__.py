"""Holding out links of a link set, and pairs of a network."""

from linkprob.data.splits.base import BenchmarkRules, LinkSplit, PairSplit, Splits, build_too_little_data_error
from linkprob.data.splits.links import (
    build_link_split,
    hide_members,
    split_last_links,
    split_links_chronologically,
    split_links_into_folds,
    split_links_randomly,
)
from linkprob.data.splits.pairs import (
    find_edge_rows,
    hold_out_pairs,
    split_edges_chronologically,
    split_hidden_pair_runs,
    split_hidden_pairs,
    split_removed_edges,
)

__all__ = [
    "BenchmarkRules",
    "LinkSplit",
    "PairSplit",
    "Splits",
    "build_link_split",
    "build_too_little_data_error",
    "find_edge_rows",
    "hide_members",
    "hold_out_pairs",
    "split_edges_chronologically",
    "split_hidden_pair_runs",
    "split_hidden_pairs",
    "split_last_links",
    "split_links_chronologically",
    "split_links_into_folds",
    "split_links_randomly",
    "split_removed_edges",
]

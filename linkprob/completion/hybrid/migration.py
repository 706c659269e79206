"""The upgrades from earlier state versions. Every list here is frozen."""

import torch
from torch import Tensor

from linkprob.ops.module import State, rename_keys
from linkprob.serialization.json_tensor import decode_json, encode_json

# Without times, the entries that start with "recent" were absent.
_STATISTICS = (
    "count",
    "shared_count",
    "size_weighted_count",
    "mean_link_size",
    "neighbor_count",
    "distinct_link_count",
    "recent_count_short",
    "recent_count_long",
)
_FEATURES_BY_GROUP = {
    "pairs": (
        "log_cgraph",
        "log_reverse_cgraph",
        "log_mean_cosine",
        "log_max_forward",
        "log_max_backward",
        "log_mean_backward",
        "sqrt_cgraph",
        "naive_bayes_3",
        "naive_bayes_30",
        "naive_bayes_500",
        "log_total_count",
        "neighbor_fraction",
        "log_neighbor_count",
        "log_non_neighbor_count",
        "log_min_count",
    ),
    "logistic": ("logit",),
    "time": (
        "log_cgraph_short",
        "log_cgraph_long",
        "start_after_query",
        "end_before_query",
        "mean_difference",
        "mean_distance",
        "log_first_age",
        "log_last_age",
        "log_query_end_age",
        "log_query_start_age",
    ),
    "popularity": tuple(f"log_{name}" for name in _STATISTICS),
    "ease": ("score", "is_covered"),
    "two steps": ("log_probability",),
    "similar links": (
        "log_divided_coverage",
        "log_jaccard_2",
        "log_jaccard_5",
        "log_hamming",
        "log_coverage_4",
        "log_recent_jaccard_3",
    ),
    "repetition": ("log_count",),
    "higher order": ("log_count", "log_divided_count", "sqrt_fraction", "sqrt_divided_fraction"),
    "type": ("dot_product", "bhattacharyya"),
    "query": (*(f"mean_log_{name}" for name in _STATISTICS), "log_size", "is_singleton"),
}
_TAIL_COMPONENTS = ["cgraph", "two_steps", "three_steps", "popularity", "trend", "uniform"]
_NEW_KEYS = {
    "listwise": "ranker",
    "sources.total": "sources.link_count",
    "sources.ease": "sources.ease_weights",
}


def _select_names(names: tuple[str, ...], has_times: bool) -> list[str]:
    return [name for name in names if has_times or "recent" not in name]


def _name_columns(prefix: str, values: Tensor, names: list[str]) -> State:
    """Return the state of a `NamedColumns`."""
    return {f"{prefix}.values": values.contiguous(), f"{prefix}.encoded_names": encode_json(names, values.device)}


def add_column_names(state: State) -> State:
    """Name every column, and move each feature group's own tensors into its extractor."""
    state = rename_keys(_NEW_KEYS)(state)
    encoded_groups = state.pop("encoded_groups")
    groups = list(decode_json(encoded_groups))
    has_times = "time" in groups
    feature_names = [
        f"{group.replace(' ', '_')}.{name}"
        for group in groups
        for name in _select_names(_FEATURES_BY_GROUP[group], has_times)
    ]
    state["features.encoded_names"] = encode_json(feature_names, encoded_groups.device)
    state["sources.uses_times"] = torch.tensor(has_times, device=encoded_groups.device)
    statistics = state.pop("sources.entity_features")
    state |= _name_columns("sources.log_statistics", statistics, _select_names(_STATISTICS, has_times))
    state |= _name_columns("tail_mixture", state.pop("tail_weights"), _TAIL_COMPONENTS)

    pair_values = state.pop("sources.pair_values")
    periods = state.pop("sources.periods")
    type_distributions = state.pop("sources.type_shares")
    state["features.pairs_features.pair_counts"] = pair_values[:, 0].contiguous()
    if has_times:
        state |= _name_columns("features.time_features.pair_weights", pair_values[:, 1:], ["short", "long"])
        state |= _name_columns("features.time_features.periods", periods, ["first", "mean", "last"])
    if "type" in groups:
        state["features.type_features.type_distributions"] = type_distributions
    if "logistic" in groups:
        state["features.logistic_features.weights"] = state["sources.logistic.weights"]
        state["features.logistic_features.bias"] = state["sources.logistic.bias"]
    return {key: tensor for key, tensor in state.items() if not key.startswith("sources.logistic.")}


def add_side_information(state: State) -> State:
    """Version 2 had no context, attributes or unlinked entities, so their buffers are empty."""
    keys = [
        "encoded_plan",
        "sources.uses_attributes",
        "sources.context.encoded_columns",
        *(f"sources.attributes.{name}" for name in ("neighbors", "similarities", "ridge_weights")),
        *(f"sources.attributes.{name}" for name in ("embeddings", "encoded_names")),
        *(f"unlinked_ranker.{name}" for name in ("encoded_names", "ranker.linear")),
        *(f"unlinked_ranker.ranker.standardizer.{name}" for name in ("mean", "inverse_std")),
        *(f"unlinked_ranker.ranker.{name}{layer}" for name in ("weight", "bias") for layer in range(3)),
    ]
    return state | {key: state["sources.counts"].new_empty(0) for key in keys}

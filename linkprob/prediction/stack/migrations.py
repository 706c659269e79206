"""Upgrades of the state of `stack`. The names below describe released files, and never change."""

import torch

from linkprob.ops.module import State, rename_keys
from linkprob.serialization.json_tensor import decode_json, encode_json

_NEIGHBOR_NAMES = [
    "sqrt_resource_allocation",
    "sqrt_adamic_adar",
    "sqrt_inverse_square_degree",
    "sqrt_count",
    "log_resource_allocation",
    "log_adamic_adar",
    "log_inverse_square_degree",
    "log_count",
    "jaccard",
    "source_overlap",
    "target_overlap",
]
_SKETCH_STEP_COUNTS = [2, 6, 20]
_NODE_COUNT_NAMES = [
    "log_degree",
    "log_edge_triangles",
    "log_local_bridges",
    "log_component_size",
    "log_max_neighbor_degree",
    "log_mean_neighbor_degree",
    "log_inverse_neighbor_degrees",
]
_NODE_DIRECTION_NAMES = ["log_out_degree", "log_in_degree"]
_NODE_FRACTION_NAMES = ["clustering", "is_isolated", "is_leaf", "unknown_fraction"]
_DIRECTION_NAMES = ["log_out_out", "log_out_in", "log_in_out", "log_in_in", "is_reciprocal"]
_LATENT_NAMES = ["expected_log_odds", "plug_in_log_odds", "distance", "log_variance"]
_ENDS = ["source", "target"]
_RETURN_LENGTHS = [2, 3, 4]

_rename_version_1_keys = rename_keys(
    {
        "design": "features.covariate_encoder",
        "posterior": "features.posterior",
        "topology.adjacency": "features.graph.adjacency",
        "topology.component": "features.extractors.component.labels",
        "topology.sketches": "features.extractors.sketch.sketches",
        "topology.steps": "features.extractors.walk.max_length",
        "topology.outgoing": "features.extractors.direction.outgoing",
        "topology.incoming": "features.extractors.direction.incoming",
    }
)


def _list_walk_names(max_length: int) -> list[str]:
    if not max_length:
        return []
    return [
        *(f"log_length_{length}" for length in range(2, 9)),
        *(f"log_lengths_{length}_to_{length + 3}" for length in range(9, max_length, 4)),
        *(f"sqrt_length_{length}" for length in (2, 3, 4)),
        "cosine_1",
        "cosine_2",
        "log_distance",
        *(f"{end}_sqrt_return_{length}" for end in _ENDS for length in _RETURN_LENGTHS),
    ]


def migrate_to_version_2(state: State) -> State:
    """Name the ranker's columns, and give each feature group its own tensors."""
    device = state["edge_ids"].device
    is_directed = bool(state["is_directed"])
    node_direction_names = _NODE_DIRECTION_NAMES if is_directed else []
    statistic_names = _NODE_COUNT_NAMES + node_direction_names + _NODE_FRACTION_NAMES
    names_by_group = {
        "neighbors": _NEIGHBOR_NAMES,
        "component": ["is_same"],
        "sketch": [f"cosine_{step_count}" for step_count in _SKETCH_STEP_COUNTS],
        "node": [f"{end}_{name}" for end in _ENDS for name in statistic_names],
        "walk": _list_walk_names(int(state["topology.steps"])),
        "direction": _DIRECTION_NAMES if is_directed else [],
        "latent": _LATENT_NAMES,
        "covariate": decode_json(state["design.encoded_terms"]),
    }
    feature_names = [f"{group}.{name}" for group, names in names_by_group.items() for name in names]

    state = _rename_version_1_keys(state)
    state["unknown_ids"] = state.pop("unknown_numbers")
    state["score_shift"] = torch.zeros((), dtype=torch.float32, device=device)
    state["has_score_shift"] = torch.tensor(False, device=device)
    state["features.encoded_names"] = encode_json(feature_names, device)
    state["features.extractors.sketch.step_counts"] = torch.tensor(_SKETCH_STEP_COUNTS, device=device)
    state["features.extractors.node.statistics"] = state.pop("topology.node_features").T.contiguous()
    state["features.extractors.node.encoded_names"] = encode_json(statistic_names, device)
    returns = state.pop("topology.returns")
    if names_by_group["walk"]:
        for length, values in zip(_RETURN_LENGTHS, returns.T, strict=True):
            state[f"features.extractors.walk.return_{length}"] = values.contiguous()
    unused_prefixes = tuple(f"features.extractors.{group}." for group, names in names_by_group.items() if not names)
    return {key: tensor for key, tensor in state.items() if not key.startswith(unused_prefixes)}


def migrate_to_version_3(state: State) -> State:
    """Mark the model as one of missing links."""
    edge_ids = state["edge_ids"]
    return state | {
        "unknown_shift": edge_ids.new_zeros((), dtype=torch.float32),
        "is_forecast": edge_ids.new_zeros((), dtype=torch.bool),
        "repeat_log_odds": edge_ids.new_zeros((), dtype=torch.float32),
    }

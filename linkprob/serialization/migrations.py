"""Upgrades of files that earlier releases saved.

The format version describes the header, and is migrated here. The state version describes the state_dict's keys.
Users' own files hold base classes' keys too, so each key is migrated by the class that owns it.
"""

from typing import Any

from torch import nn

from linkprob.ops.module import State

FORMAT_VERSION = 2
STATE_VERSION = 3

# Format 1 identified built-in models by their class paths of that time.
_FORMAT_1_REGISTRY_NAMES = {
    "linkprob.prediction.heuristics.AdamicAdar": "adamic_adar",
    "linkprob.completion.bayes_net.model.BayesNet": "bayes_net",
    "linkprob.completion.cgraph.CGraph": "cgraph",
    "linkprob.prediction.heuristics.CommonNeighbors": "common_neighbors",
    "linkprob.completion.cooccurrence.Counting": "counting",
    "linkprob.completion.ease.Ease": "ease",
    "linkprob.completion.ebs.model.EBS": "ebs",
    "linkprob.completion.hybrid.model.Hybrid": "hybrid",
    "linkprob.prediction.heuristics.Jaccard": "jaccard",
    "linkprob.prediction.diffusion.Katz": "katz",
    "linkprob.completion.logistic.model.Logistic": "logistic",
    "linkprob.prediction.lpcm.model.LPCM": "lpcm",
    "linkprob.prediction.svm.model.LPCMSVM": "lpcm_svm",
    "linkprob.completion.naive_bayes.NaiveBayes": "naive_bayes",
    "linkprob.completion.nearest_neighbor.NearestNeighbor": "nearest_neighbor",
    "linkprob.prediction.diffusion.PageRank": "pagerank",
    "linkprob.completion.baselines.Popular": "popular",
    "linkprob.prediction.heuristics.PreferentialAttachment": "preferential_attachment",
    "linkprob.completion.baselines.Random": "random",
    "linkprob.prediction.heuristics.ResourceAllocation": "resource_allocation",
    "linkprob.prediction.stack.model.Stack": "stack",
}


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return a model file's header in the current format."""
    if header["format"] == FORMAT_VERSION:
        return header
    registry_name = _FORMAT_1_REGISTRY_NAMES.get(header["model"])
    return {
        "format": 2,
        "state_version": 1,
        "model": registry_name,
        "class": None if registry_name else header["model"],
        "settings": header["settings"],
    }


def _migrate_module(module: nn.Module, state: State, version: int) -> State:
    """Upgrade `state`, whose keys are relative to `module`, from `version` - 1 to `version`."""
    for owner in reversed(type(module).__mro__):
        if migration := vars(owner).get("state_migrations", {}).get(version):
            state = migration(state)
    for name, child in module.named_children():
        prefix = f"{name}."
        child_state = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
        if child_state:
            state = {key: tensor for key, tensor in state.items() if not key.startswith(prefix)}
            state |= {prefix + key: tensor for key, tensor in _migrate_module(child, child_state, version).items()}
    return state


def migrate_state(model: nn.Module, state: State, state_version: int) -> State:
    """Return `state` in the current version, by the `state_migrations` of `model` and of the modules within it.

    A module's migrations run before its children's, so it can rename a child or move keys into one.
    """
    for version in range(state_version + 1, STATE_VERSION + 1):
        state = _migrate_module(model, state, version)
    return state

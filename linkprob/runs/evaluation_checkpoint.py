"""Checkpoints of finished evaluations.

A fit deletes its own checkpoint when it ends. Without these, a resumed run would repeat its earlier fits, and a job
whose fits together outlast a scheduler's timeout would never finish.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from linkprob.evaluation.result import Evaluation, MissingLinkTest
from linkprob.metrics.intervals import Estimate
from linkprob.metrics.ranking import Ranks
from linkprob.ops.module import State
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.serialization.json_tensor import decode_json, encode_json

_CPU = torch.device("cpu")
_RECORD_TYPES = {record_type.__name__: record_type for record_type in (Evaluation, Estimate, MissingLinkTest, Ranks)}


def _encode_value(value: Any, state: State) -> object:
    """Return `value` as JSON data, in which each object has one tag. Arrays are added to `state`."""
    if isinstance(value, np.ndarray):
        key = str(len(state))
        state[key] = torch.from_numpy(value.copy())
        return {"array": key}
    if isinstance(value, np.generic):
        return value.item()
    if type(value).__name__ in _RECORD_TYPES:
        attributes = vars(value) if dataclasses.is_dataclass(value) else value._asdict()
        return {type(value).__name__: _encode_value(attributes, state)}
    if isinstance(value, dict):
        return {"dict": [[key, _encode_value(item, state)] for key, item in value.items()]}
    if isinstance(value, list):
        return [_encode_value(item, state) for item in value]
    return value


def _decode_value(value: Any, state: State) -> Any:
    if isinstance(value, list):
        return [_decode_value(item, state) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "array":
        return state[content].numpy()
    if tag == "dict":
        return {key: _decode_value(item, state) for key, item in content}
    return _RECORD_TYPES[tag](**_decode_value(content, state))


class EvaluationCheckpoint:
    """The finished evaluations of the run that `identity` stands for, in a file in `directory`."""

    def __init__(self, directory: Path, identity: str) -> None:
        self._checkpoint = Checkpoint(directory, _CPU, identity)

    def get_or_compute(self, name: str, compute: Callable[[], Evaluation]) -> Evaluation:
        """Return what `compute` returned before the run was interrupted, or call it now. No fitted model is saved."""
        if state := self._checkpoint.load_state(name):
            return _decode_value(decode_json(state["json"]), state)
        evaluation = compute()
        state["json"] = encode_json(_encode_value(dataclasses.replace(evaluation, reusable_fit=None), state), _CPU)
        self._checkpoint.save_state(name, state)
        return evaluation

"""The check that a user's model would load again from its file."""

import json
import sys
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from linkprob.errors import LinkprobError
from linkprob.ops.seeding import use_global_seed

STATE_HINT = (
    "Create layers in the constructor, or in build_modules of a NeuralCompleter or NeuralPredictor, "
    "and name each fitted tensor with self.declare."
)


class Reloadable(Protocol):
    @property
    def device(self) -> torch.device: ...

    @property
    def settings(self) -> dict[str, Any]: ...

    def state_dict(self) -> dict[str, Any]: ...


def _find_reload_problem[ModelType: Reloadable](
    model: ModelType, compute_scores: Callable[[ModelType], Tensor]
) -> str | None:
    model_class: Any = type(model)
    if not hasattr(sys.modules.get(model_class.__module__), model_class.__qualname__):
        return f"its class {model_class.__qualname__} is not at the top level of a module."
    try:
        settings = json.loads(json.dumps(model.settings))
    except (TypeError, ValueError) as error:
        return f"its settings must be JSON data ({error})."
    with use_global_seed(0, model.device):
        expected_scores = compute_scores(model)
    try:
        reloaded = model_class(**settings, device=model.device).to(model.device)
        reloaded.load_state_dict(model.state_dict())
        with use_global_seed(0, model.device):
            scores = compute_scores(reloaded.eval())
    except Exception as error:  # the user's code may raise anything
        return f"{type(error).__name__}: {' '.join(str(error).split())} {STATE_HINT}"
    if not torch.allclose(scores, expected_scores, rtol=1e-3, atol=1e-4):
        return f"its scores depend on something outside its settings and state_dict. {STATE_HINT}"
    return None


def validate_reloadable[ModelType: Reloadable](model: ModelType, compute_scores: Callable[[ModelType], Tensor]) -> None:
    """Rebuild `model` as `load` would, and refuse it unless `compute_scores` gives the same result for both."""
    if problem := _find_reload_problem(model, compute_scores):
        raise LinkprobError(f"Cannot save this {type(model).__name__}, because it would not load again: {problem}")

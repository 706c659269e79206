"""A torch module whose tensors take their shapes from the data."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

type State = dict[str, Tensor]
type StateMigration = Callable[[State], State]


class StateModule(nn.Module):
    """Starts with empty tensors, and takes whatever shapes a state_dict brings.

    Values derived from the tensors are `cached_property`s, which are cleared when the module is loaded or moved.

    Attributes:
        state_migrations: For each state version that changed this class's own keys, the function that upgrades the
            previous version's state. Keys are relative to the module and include those of its children. Base classes'
            migrations run too, so a subclass never repeats them.
    """

    state_migrations: ClassVar[Mapping[int, StateMigration]] = {}

    def declare(self, *names: str) -> None:
        """Register empty buffers that a fit or a state_dict will fill."""
        for name in names:
            self.register_buffer(name, torch.empty(0, dtype=torch.float32, device="cpu"))

    def clear_cache(self, keep: Collection[str] = ()) -> None:
        for name in list(vars(self)):
            if name not in keep and isinstance(getattr(type(self), name, None), cached_property):
                del vars(self)[name]

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        for name, tensor in [*self._parameters.items(), *self._buffers.items()]:
            if tensor is not None and prefix + name in state_dict:
                tensor.data = torch.empty_like(state_dict[prefix + name], device=tensor.device)
        self.clear_cache()
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.clear_cache()
        return super()._apply(fn, recurse)


def create_empty_parameter() -> nn.Parameter:
    return nn.Parameter(torch.empty(0, dtype=torch.float32, device="cpu"))


def rename_keys(new_names: Mapping[str, str]) -> StateMigration:
    """Return a migration that renames tensors and child modules, from the keys of `new_names` to its values."""

    def rename_key(key: str) -> str:
        for old_name, new_name in new_names.items():
            if key == old_name or key.startswith(f"{old_name}."):
                return new_name + key.removeprefix(old_name)
        return key

    return lambda state: {rename_key(key): tensor for key, tensor in state.items()}

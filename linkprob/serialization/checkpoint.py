"""The state of a long fit, saved periodically so that the fit can resume."""

import io
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from linkprob.ops.module import State
from linkprob.serialization.json_tensor import decode_json, encode_json
from linkprob.serialization.tensor_file import read_tensor_file, write_tensor_file
from linkprob.validation import PathLike

SAVE_INTERVAL_SECONDS = 15.0


class Checkpoint:
    """Named states in one file.

    Args:
        directory: Where the file goes. With None, nothing is saved.
        device: Where loaded tensors go.
        fingerprint: The identity of the fit, which names the file.
    """

    def __init__(self, directory: PathLike | None, device: torch.device, fingerprint: str = "") -> None:
        self.directory = directory
        self._device = device
        self._path = None if directory is None else Path(directory).expanduser() / f"{fingerprint}.checkpoint"
        self._last_save_time = time.monotonic()
        self._tensors: State = {}
        if self._path is not None and self._path.exists():
            _, self._tensors = read_tensor_file(self._path)

    def _is_save_due(self) -> bool:
        return self._path is not None and time.monotonic() - self._last_save_time >= SAVE_INTERVAL_SECONDS

    def load_state(self, name: str) -> State:
        """Return the state that was saved as `name`, or an empty dict."""
        prefix = f"{name}/"
        return {
            key.removeprefix(prefix): tensor.to(self._device, copy=True)
            for key, tensor in self._tensors.items()
            if key.startswith(prefix)
        }

    def save_state(self, name: str, state: Mapping[str, Tensor]) -> None:
        """Add `state` to the checkpoint, and write the file if that is due. The tensors are not copied before then."""
        if self._path is None:
            return
        self._tensors |= {f"{name}/{key}": tensor.detach() for key, tensor in state.items()}
        if self._is_save_due():
            write_tensor_file(self._path, {}, self._tensors)
            self._last_save_time = time.monotonic()

    def save_if_due(self, name: str, get_state: Callable[[], Mapping[str, Tensor]]) -> None:
        """`save_state` for loops: `get_state` is called only when a write is due."""
        if self._is_save_due():
            self.save_state(name, get_state())

    def save_object_if_due(self, name: str, get_object: Callable[[], object]) -> None:
        """`save_if_due` for nested containers of tensors and numbers, such as an optimizer's state_dict."""
        if self._is_save_due():
            buffer = io.BytesIO()
            torch.save(get_object(), buffer)
            self.save_state(name, {"object": torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)})

    def load_object(self, name: str) -> Any:
        """Return what `save_object_if_due` saved as `name`, with its tensors on the CPU, or None."""
        content = self._tensors.get(f"{name}/object")
        if content is None:
            return None
        return torch.load(io.BytesIO(content.numpy().tobytes()), map_location="cpu", weights_only=True)

    def get_or_compute[T](self, name: str, compute: Callable[[], T]) -> T:
        """Return the JSON data that `compute` returned before the fit was interrupted, or call it now."""
        if state := self.load_state(name):
            return decode_json(state["json"])
        value = compute()
        self.save_state(name, {"json": encode_json(value, self._device)})
        return value

    def clear(self) -> None:
        """Delete the file and stop saving."""
        if self._path is not None:
            self._path.unlink(missing_ok=True)
        self.directory = None
        self._path = None
        self._tensors = {}

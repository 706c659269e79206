"""Safetensors files with a JSON header, the container of model files and checkpoints."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from linkprob.errors import LinkprobError
from linkprob.ops.module import State
from linkprob.serialization.atomic import write_bytes
from linkprob.validation import PathLike

METADATA_KEY = "linkprob"


def write_tensor_file(path: PathLike, header: Mapping[str, object], tensors: Mapping[str, Tensor]) -> None:
    # safetensors refuses tensors that share memory, so each is copied.
    copies = {key: tensor.to("cpu", copy=True).contiguous() for key, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(copies, {METADATA_KEY: json.dumps(header)}))


def read_tensor_file(path: Path) -> tuple[dict[str, Any], State]:
    """Return the header and the CPU tensors. The file is closed and unmapped afterwards."""
    try:
        with torch.device("cpu"), safetensors.safe_open(path, framework="pt") as file:
            header = dict(json.loads((file.metadata() or {})[METADATA_KEY]))
            # The tensors are views of a memory map, and Windows cannot replace or delete a mapped file.
            tensors = {key: file.get_tensor(key).clone() for key in file.offset_keys()}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise LinkprobError(f"{path} is not a linkprob model file, or it is truncated.") from error
    return header, tensors

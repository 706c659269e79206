"""JSON data as a tensor of bytes, so that names and metadata are part of a state_dict."""

import json
from typing import Any

import torch
from torch import Tensor


def encode_json(value: object, device: torch.device) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(value), "ascii"), dtype=torch.uint8).to(device)


def decode_json(tensor: Tensor) -> Any:
    return json.loads(tensor.cpu().numpy().tobytes())

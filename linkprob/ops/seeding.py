"""Seeding torch's global generators for a model's own use. Stock layers and dropout draw from them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def get_default_generators(device: torch.device) -> list[torch.Generator]:
    if device.type != "cuda":
        return [torch.default_generator]
    torch.cuda.init()
    index = torch.cuda.current_device() if device.index is None else device.index
    return [torch.default_generator, torch.cuda.default_generators[index]]


@contextmanager
def use_global_seed(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of the CPU and of `device` within the block, and restore their states afterwards."""
    generators = get_default_generators(device)
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)

"""Device selection, and the few operations whose best form depends on the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from linkprob.errors import LinkprobError, format_setting

CPU_CHUNK_SIZE = 1 << 21  # stays near the cache
GPU_CHUNK_SIZE = 1 << 26  # occupies all cores


def resolve_device(device: str | torch.device) -> torch.device:
    """Validate `device`. "auto" selects the GPU if there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device_type, _, index = str(device).partition(":")
    if device_type not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise LinkprobError(f"device must be auto, cpu, cuda or cuda:N; got {device!r}.")
    if device_type == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise LinkprobError(f"PyTorch finds no such GPU: {device}. Use {format_setting('device', 'cpu')}.")
    return torch.device(device)


def upcast_for_accumulation(values: Tensor) -> Tensor:
    """Return `values` in a dtype whose scattered sums are reproducible. A GPU adds in any order, so it gets float64."""
    return values.double() if values.is_cuda else values


def get_chunk_size(device: torch.device) -> int:
    """Return the element count of one chunk of work."""
    return GPU_CHUNK_SIZE if device.type == "cuda" else CPU_CHUNK_SIZE


class _CUDAGraphRunner:
    """Runs `function` once to warm up, captures it on the second call, and replays the graph from then on."""

    def __init__(self, function: Callable[[], None], generator: torch.Generator) -> None:
        self._function = function
        self._device = generator.device
        self._stream = torch.cuda.Stream(self._device)
        self._graph = torch.cuda.CUDAGraph()
        self._call_count = 0
        if torch.__version__ < "2.16":  # later versions find the generator during the capture
            self._graph.register_generator_state(generator)

    def _capture(self) -> None:
        self._graph.capture_begin()
        try:
            self._function()
        finally:
            self._graph.capture_end()

    def _run_on_side_stream(self, function: Callable[[], None]) -> None:
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            function()
        torch.cuda.synchronize(self._device)

    def __call__(self) -> None:
        self._call_count += 1
        if self._call_count == 1:
            self._run_on_side_stream(self._function)
            return
        if self._call_count == 2:
            self._run_on_side_stream(self._capture)
        self._graph.replay()


def capture_cuda_graph(function: Callable[[], None], generator: torch.Generator) -> Callable[[], None]:
    """Wrap `function` so that it runs as one CUDA graph on a GPU, where launching small kernels dominates the time.

    Args:
        function: Changes fixed tensors in place, and never reads a value back to the host.
        generator: The source of its random numbers, which also gives the device.
    """
    return _CUDAGraphRunner(function, generator) if generator.device.type == "cuda" else function

"""Limits that stop a small file from exhausting memory or the stack. docs/data.md lists them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from linkprob.errors import TooLargeError

# A file may decompress to this many bytes, or to MAX_COMPRESSION_RATIO times its size if that is more.
MAX_DECOMPRESSED_BYTES = 256 * 2**20
MAX_COMPRESSION_RATIO = 100
# A file may declare this many nodes, or one for each of its bytes if that is more.
MAX_DECLARED_NODES = 5_000_000
MAX_NESTING_DEPTH = 100


@contextmanager
def translate_memory_error(path: object) -> Iterator[None]:
    """Raise `TooLargeError` in place of a `MemoryError` from reading `path`."""
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(f"There is not enough memory to read {path}.") from error


def check_decompressed_size(path: Path, byte_count: int, file_size: int, remedy: str) -> None:
    """Raise `TooLargeError` if a file of `file_size` bytes may not expand to `byte_count` bytes."""
    limit = max(MAX_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * file_size)
    if byte_count > limit:
        raise TooLargeError(
            f"{path}: the decompressed size exceeds the limit of {limit:,} bytes for a file of {file_size:,} bytes. "
            f"{remedy}"
        )


def check_declared_nodes(path: Path, node_count: int, file_size: int) -> None:
    """Raise `TooLargeError` if a file of `file_size` bytes may not declare `node_count` nodes."""
    limit = max(MAX_DECLARED_NODES, file_size)
    if node_count > limit:
        raise TooLargeError(
            f"{path}: the declared node count {node_count:,} exceeds the limit of {limit:,}. "
            "Correct the count, or save the edges as an edge list."
        )


def check_nesting_depth(path: Path, depth: int) -> None:
    """Raise `TooLargeError` if `depth` exceeds `MAX_NESTING_DEPTH`."""
    if depth > MAX_NESTING_DEPTH:
        raise TooLargeError(f"{path}: the nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels.")


def compute_bracket_depth(text: str, opening: bytes, closing: bytes, quote: bytes = b"") -> int:
    """The maximum nesting depth of brackets. Brackets between two `quote` characters do not count."""
    other_bytes = bytes(set(range(256)) - set(opening + closing + quote))
    tokens = np.frombuffer(text.encode(errors="ignore").translate(None, other_bytes), np.uint8)
    is_quoted = np.logical_xor.accumulate(np.isin(tokens, list(quote)))
    tokens = tokens[~is_quoted]
    steps = np.isin(tokens, list(opening)).astype(np.int8) - np.isin(tokens, list(closing))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))

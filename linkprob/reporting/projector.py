"""The files of TensorBoard's Projector."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from linkprob.serialization.atomic import write_text

CONFIG_FILE = "projector_config.pbtxt"
MAX_ROW_COUNT = 100_000  # the most that TensorBoard shows
MAX_VALUE_COUNT = 5_000_000  # of one embedding, or about 50 MB of text
MIN_DIM = 3  # with fewer dimensions, it draws nothing


def _format_metadata(columns: Mapping[str, Sequence[object]], row_count: int) -> str:
    # The Projector splits at tabs and line breaks, and skips blank lines.
    texts = [[" ".join(str(value).split()) or "(blank)" for value in values[:row_count]] for values in columns.values()]
    lines = ["\t".join(row) for row in zip(*texts, strict=True)]
    if len(columns) > 1:  # it expects a header only then
        lines.insert(0, "\t".join(columns))
    return "".join(f"{line}\n" for line in lines)


def write_projector_files(
    directory: Path, embeddings: Mapping[str, Tensor], metadata: Mapping[str, Sequence[object]]
) -> None:
    """Write the first rows of each embedding, in place of any earlier ones.

    Args:
        embeddings: Tensors [row_count, dim] by name.
        metadata: Columns of `row_count` labels.
    """
    entries = []
    for name, embedding in embeddings.items():
        safe_name = re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        subdirectory = f"00000/{safe_name}"
        vectors = embedding[: min(MAX_ROW_COUNT, MAX_VALUE_COUNT // embedding.shape[1])].float().cpu().numpy()
        vectors = np.pad(vectors, [(0, 0), (0, max(MIN_DIM - vectors.shape[1], 0))])
        lines = ["\t".join(vector) + "\n" for vector in vectors.astype(str).tolist()]
        write_text(directory / subdirectory / "tensors.tsv", "".join(lines))
        write_text(directory / subdirectory / "metadata.tsv", _format_metadata(metadata, len(vectors)))
        entries.append(
            "embeddings {\n"
            f'  tensor_name: "{safe_name}:00000"\n'
            f'  metadata_path: "{subdirectory}/metadata.tsv"\n'
            f'  tensor_path: "{subdirectory}/tensors.tsv"\n'
            "}\n"
        )
    write_text(directory / CONFIG_FILE, "".join(entries))

"""Inputs and readers that the tests of runs/ and cli/ share."""

import json
import os
from pathlib import Path
from unittest.mock import patch

from matplotlib.figure import Figure
from PIL import Image

UNUSUAL_NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    "$x_^$",
    "Smith, J",
    "é[1]",
    "007",
    "null",
    "${x}",
    "a|b",
    "O'Neil",
]


def write_baskets(path):
    rows = [[UNUSUAL_NAMES[(row + step) % 10] for step in (0, 1, 3)[: 2 + row % 2]] for row in range(40)]
    Path(path).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def write_ring(path, prefix="n"):
    """Write a network of 20 nodes, each linked to the next two."""
    rows = [f"{prefix}{index},{prefix}{(index + step) % 20}\n" for index in range(20) for step in (1, 2)]
    Path(path).write_text("source,target\n" + "".join(rows), "utf-8")


def read_metrics(directory):
    return json.loads(Path(directory, "metrics.json").read_text("utf-8"))


def read_files(directory):
    """Return the content of each readable file by relative path, apart from linkprob's hidden state."""
    contents = {}
    for parent, directory_names, file_names in os.walk(directory):
        directory_names[:] = [name for name in directory_names if name != ".linkprob"]
        for path in (Path(parent, name) for name in file_names):
            if path.exists():
                contents[path.relative_to(directory).as_posix()] = path.read_bytes()
    return contents


def skip_drawing():
    """Return a context in which each figure is saved as one pixel. Drawing is a third of a small run's time."""
    return patch.object(Figure, "savefig", lambda _, file, **options: Image.new("RGB", (1, 1)).save(file, "png"))

"""Named public data sets: found in LINKPROB_DATA, or downloaded once and verified."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import yaml
lazy import pooch
lazy from scipy.sparse.csgraph import connected_components

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.readers.links import read_links
from linkprob.data.readers.networks import read_network
from linkprob.errors import LinkprobError
from linkprob.validation import call_with_settings, validate_choice


@dataclass(frozen=True)
class CatalogEntry:
    """An entry of published.yaml."""

    kind: Literal["links", "network", "waves"]
    citation: str
    url: str
    files: dict[str, str]  # the SHA-256 of each file
    options: dict[str, str] = field(default_factory=dict)  # settings of the reader


CATALOG = {
    name: CatalogEntry(**fields)
    for name, fields in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8")).items()
}


def _find_local_files(name: str, entry: CatalogEntry) -> list[Path] | None:
    """The data set's files in the directory that LINKPROB_DATA names, if all are there."""
    directory = os.environ.get("LINKPROB_DATA")
    if not directory:
        return None
    paths = [Path(directory).expanduser() / file_name for file_name in entry.files]
    if not all(path.is_file() for path in paths):
        return None
    for path in paths:
        if pooch.file_hash(str(path)) != entry.files[path.name]:
            raise LinkprobError(f"{path} is not the published file of {name}: its checksum differs.")
    return paths


def _download_file(entry: CatalogEntry, file_name: str) -> Path:
    cache_directory = pooch.os_cache("linkprob")
    url = entry.url + file_name
    try:
        return Path(pooch.retrieve(url, f"sha256:{entry.files[file_name]}", file_name, cache_directory))
    except (OSError, ValueError) as error:
        cause = "its checksum differs" if type(error) is ValueError else type(error).__name__
        raise LinkprobError(
            f"Cannot download {url} ({cause}).\n"
            f"Put {', '.join(entry.files)} in {cache_directory}, or in a directory that LINKPROB_DATA names."
        ) from error


def fetch(name: str) -> list[Path]:
    """Locate a data set's files, and download them if necessary.

    Args:
        name: A key of `CATALOG`.

    Returns:
        The paths of the verified files.
    """
    entry = CATALOG[validate_choice("The data set", name, CATALOG)]
    return _find_local_files(name, entry) or [_download_file(entry, file_name) for file_name in entry.files]


def _read_waves(paths: list[Path], directed: bool = True) -> Network:
    """The largest component of the pairs linked in any wave, as in Brew and Salter-Townshend."""
    waves = np.array([np.loadtxt(path) for path in paths])
    adjacency = (waves == 1).any(0)  # the few other codes are RSiena's test markers
    _, component_ids = connected_components(adjacency, directed=False)
    nodes = np.flatnonzero(component_ids == np.bincount(component_ids).argmax())
    network = Network.from_scipy(adjacency[nodes][:, nodes], [str(node + 1) for node in nodes], directed)
    network.notes = [f"the largest component of the union of {len(paths)} waves"]
    return network


def load(name: str, **options: object) -> LinkSet | Network:
    """Read a named data set.

    Args:
        name: A key of `CATALOG`.
        options: Settings of the data set's reader.

    Returns:
        The data. Its last note says whom to cite.
    """
    paths = fetch(name)
    entry = CATALOG[name]
    readers: dict[str, Callable[..., LinkSet | Network]] = {
        "links": read_links,
        "network": read_network,
        "waves": _read_waves,
    }
    files = {"paths": paths} if entry.kind == "waves" else {"path": paths[0]}
    data = call_with_settings(readers[entry.kind], {**entry.options, **options, **files}, name, group="data")
    data.notes.append(f"please cite {entry.citation}")
    return data

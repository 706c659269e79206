"""Reading the files of the protocols "test_file" and "fixed_split"."""

import os
from collections.abc import Mapping
from typing import Any

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.readers.formats.split_archive import is_split_archive, read_arrays
from linkprob.data.readers.links import read_links
from linkprob.data.readers.side_files import read_test_pairs
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import PathLike, call_with_settings

_OPTIONS_BY_ARRAY_NAME = {
    "test_pos": "test",
    "test_neg": "test_negatives",
    "valid_pos": "validation",
    "valid_neg": "validation_negatives",
}


def _read_fixed_split(paths: Mapping[str, PathLike]) -> dict[str, object]:
    options: dict[str, object] = {}
    for key, path in paths.items():
        if key == "path" and is_split_archive(path):
            optional_names = [] if "validation_path" in paths else ["valid_pos", "valid_neg"]
            arrays = read_arrays(path, ["test_pos", "test_neg"], optional_names)
            options |= {_OPTIONS_BY_ARRAY_NAME[name]: array for name, array in arrays.items()}
        elif is_split_archive(path):
            arrays = read_arrays(path, ["valid_pos", "valid_neg"])
            options |= {_OPTIONS_BY_ARRAY_NAME[name]: array for name, array in arrays.items()}
        else:
            table = read_test_pairs(path, with_queries=True)
            if "label" not in table.columns:
                raise LinkprobError(f"{path} has no negatives. Add a column label, with 1 for a link and 0 for none.")
            options["test" if key == "path" else "validation"] = table
    return options


def read_supplied_files(
    data: LinkSet | Network, protocol: str, paths: Mapping[str, PathLike], read_settings: Mapping[str, Any]
) -> dict[str, object]:
    """Return the options of `protocol` that hold the contents of `paths`, whose keys are path and validation_path."""
    for key, path in paths.items():
        if not isinstance(path, str | os.PathLike):
            raise LinkprobError(f"{format_setting(f'protocol.{key}')} must be a path; got {type(path).__name__}.")
    if protocol == "fixed_split":
        return _read_fixed_split(paths)
    if isinstance(data, LinkSet):
        settings = {name: value for name, value in read_settings.items() if name != "attributes"}  # `data` has them
        links = call_with_settings(read_links, {**settings, "path": paths["path"]}, "read_links", group="data")
        links.vocabulary = Vocabulary(data.vocabulary.match_types(links.entities))
        return {"test": links}
    table = read_test_pairs(paths["path"])
    return {"test": table.assign(**{end: data.vocabulary.match_types(table[end]) for end in ("source", "target")})}

"""Splitting data by the name of a protocol."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.splits import Splits
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.tasks import get_data_task
from linkprob.validation import call_with_settings, validate_choice, validate_seed
lazy from linkprob.data.readers.formats.split_archive import is_split_archive
lazy from linkprob.evaluation.supplied_files import read_supplied_files

_FILE_OPTIONS = ("path", "validation_path")
_FIXED_SPLIT_OPTIONS = ("test_negatives", "validation", "validation_negatives", "validation_path")
_SUPPLIED_DATA_PROTOCOLS = ("test_file", "fixed_split")


def get_default_protocol(data: LinkSet | Network) -> str:
    """Return the name of the protocol that "auto" selects for `data`, unless test data is given."""
    return get_data_task(data).get_default_protocol(data)


def resolve_protocol(data: LinkSet | Network, protocol: str, options: Mapping[str, Any]) -> str:
    """Return the name of the protocol that `split` applies for these arguments."""
    task = get_data_task(data)
    validate_choice(f"protocol for a {task.data_description}", protocol, ["auto", *task.protocols, "none"])
    if protocol != "auto":
        return protocol
    has_archive = "path" in options and is_split_archive(options["path"])
    if "fixed_split" in task.protocols and (has_archive or options.keys() & _FIXED_SPLIT_OPTIONS):
        return "fixed_split"
    return "test_file" if options.keys() & {"path", "test"} else get_default_protocol(data)


def _validate_supplied_data(protocol: str, options: Mapping[str, Any]) -> None:
    if "validation_path" in options and protocol != "fixed_split":
        raise LinkprobError(
            f"{format_setting('protocol.validation_path')} needs {format_setting('protocol', 'fixed_split')}."
        )
    takes_test_data = protocol in _SUPPLIED_DATA_PROTOCOLS
    if takes_test_data != bool(options.keys() & {"path", "test"}):
        setting = format_setting("protocol", protocol if takes_test_data else "test_file")
        raise LinkprobError(f"{setting} and {format_setting('protocol.path', 'FILE')} go together.")


def split(
    data: LinkSet | Network,
    protocol: str = "auto",
    seed: int = 0,
    *,
    read_settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Splits:
    """Divide `data` into training and test data.

    Args:
        data: A link set or a network.
        protocol: "auto", or a protocol of docs/evaluation.md.
        seed: Seeds the choice of the test data.
        read_settings: The keywords of `read_links` for a file of test links.
        **options: The protocol's settings, such as `fraction`. None selects a setting's default. "test_file" and
            "fixed_split" take their test data from the file `path`, or from memory as `test`.

    Returns:
        A split for each fold, or none for the protocol "none". A split's `notes` describe its test data.
    """
    options = {key: value for key, value in options.items() if value is not None}
    name = resolve_protocol(data, protocol, options)
    validate_seed(seed)
    _validate_supplied_data(name, options)
    if read_settings and not (isinstance(data, LinkSet) and "path" in options):
        raise LinkprobError("read_settings applies only to a file of test links, which path names.")
    if name == "none":
        return call_with_settings(lambda: [], options, "protocol=none")
    if paths := {key: options.pop(key) for key in _FILE_OPTIONS if key in options}:
        for key, value in read_supplied_files(data, name, paths, read_settings or {}).items():
            if key in options:
                raise LinkprobError(f"{key} is given both in memory and in a file. Remove one of them.")
            options[key] = value
    function = partial(get_data_task(data).protocols[name], data)
    return call_with_settings(function, {"seed": int(seed), **options}, f"protocol={name}", group="protocol")

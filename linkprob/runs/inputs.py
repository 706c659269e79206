"""Loading the data and the splits that a config describes."""

import inspect
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.readers.formats.split_archive import is_split_archive
from linkprob.data.readers.links import read_links
from linkprob.data.readers.networks import read_network
from linkprob.data.splits import Splits
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.protocols import resolve_protocol, split
from linkprob.evaluation.tasks import COMPLETION, Task, get_data_task
from linkprob.runs.config import ConfigSource, DataConfig, RunConfig
from linkprob.validation import MAX_SEED, call_with_settings

# These cannot be applied again to the training data, so the validation split uses the default protocol.
_UNREPEATABLE_PROTOCOLS = ("none", "test_file", "kfold")


class NamedData(NamedTuple):
    data: LinkSet | Network
    name: str

    @property
    def stem(self) -> str:
        """The name without file suffixes."""
        return self.name.partition(".")[0]


class NamedSplits(NamedTuple):
    """The splits, of which the protocol "none" has none, and the name that "auto" resolved to."""

    splits: Splits
    protocol: str


def import_function(import_path: str) -> Callable[..., Any]:
    """Return the function that a config's `_target_` names."""
    try:
        return pkgutil.resolve_name(import_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise LinkprobError(f"Cannot import {import_path}: {error}.") from error


def _read_file(settings: dict[str, Any], task: Task, config: DataConfig) -> LinkSet | Network:
    if task.data_type is Network:
        return call_with_settings(read_network, settings, "data", group="data")
    link_keywords = inspect.signature(read_links).parameters
    network_keys = [key for key in settings if key not in link_keywords and key not in config.extra]
    if network_keys:
        raise LinkprobError(
            f"{format_setting(f'data.{network_keys[0]}')} is for networks, and this is a link-set model. "
            f"For a network, use {format_setting('model', 'stack')}."
        )
    return call_with_settings(read_links, settings, "data", group="data")


def convert_for_task(data: LinkSet | Network, task: Task | None, description: str) -> LinkSet | Network:
    """Return `data` as `task` needs it. `description` is what an error calls the data."""
    if task in (None, get_data_task(data)):
        return data
    if not isinstance(data, LinkSet):
        raise LinkprobError(
            f"{description} is a network, and this is a link-set model. "
            f"Use {format_setting('model', 'stack')} or {format_setting('model', 'lpcm')}."
        )
    network = data.to_network()
    network.notes = [*data.notes, f"the co-occurrence network of {len(data):,} links"]
    return network


def load_data(config: DataConfig, task: Task | None, source: ConfigSource) -> NamedData:
    """Load a file, a named data set or the task's default. A link set gives prediction its co-occurrence network.

    Args:
        task: With None, the data set decides the task. A file can be read either way, so it is an error then.
    """
    settings = config.get_given_values()
    loader_path = settings.pop("_target_", None)
    if loader_path:
        name = source.choices.get("data", loader_path.rpartition(".")[2])
        description = format_setting("data", name)
        if config.path is not None:
            raise LinkprobError(f"Give {description} or {format_setting('data.path')}, not both.")
        data = call_with_settings(import_function(loader_path), settings, description, group="data")
        return NamedData(convert_for_task(data, task, description), name)
    if config.path is not None:
        if task is None:
            raise LinkprobError(
                f"Add {format_setting('task', 'completion')} if the file holds sets, "
                f"or {format_setting('task', 'prediction')} if it holds a network."
            )
        return NamedData(_read_file(settings, task, config), Path(config.path).name)
    if settings:
        raise LinkprobError(
            f"{format_setting(f'data.{next(iter(settings))}')} describes a file. "
            f"Name it with {format_setting('data.path', 'FILE')}."
        )
    task = task or COMPLETION
    return NamedData(task.load_default_data(), task.default_data_name)


def create_splits(config: RunConfig, data: LinkSet | Network) -> NamedSplits:
    """Split `data` by `config.protocol`.

    A file of test links is read with the settings of the data file. An archive of training edges is by default also
    the file of its test pairs.
    """
    options = config.protocol.get_given_values()
    name = options.pop("name", "auto")
    data_path = config.data.path
    if name in ("auto", "fixed_split") and is_split_archive(data_path):
        options.setdefault("path", data_path)
    if isinstance(data, LinkSet) and "path" in options and data_path is not None:
        options["read_settings"] = config.data.get_given_values()
    name = resolve_protocol(data, name, options)
    if "seed" in options:
        raise LinkprobError(f"The protocol has no seed of its own. Use {format_setting('seed', options['seed'])}.")
    return NamedSplits(split(data, name, config.seed, **options), name)


def get_validation_seed(config: RunConfig) -> int:
    return (config.seed + 1) % (MAX_SEED + 1)


def create_validation_splits(config: RunConfig, training_data: LinkSet | Network, protocol: str) -> Splits:
    """Split the training data again by `protocol`, with the same kind of query and another seed."""
    if protocol in _UNREPEATABLE_PROTOCOLS:
        protocol = "auto"
    seed = get_validation_seed(config)
    return split(training_data, protocol, seed, max_given=config.protocol.max_given, column=config.protocol.column)

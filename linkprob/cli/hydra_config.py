"""The exchange of configs with Hydra: the dataclasses' defaults go in, and the composed settings come out."""

from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from linkprob.cli.commands import COMMANDS, Command
from linkprob.registry import get_model_config, list_config_options
from linkprob.runs.config import ConfigSource


def register_defaults(command: Command) -> None:
    """Provide the config COMMAND_defaults, which conf/COMMAND.yaml includes."""
    ConfigStore.instance().store(
        f"{command.name}_defaults", command.create_default_config().to_dict(), provider="linkprob"
    )


def resolve_settings(settings: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(settings, resolve=True, throw_on_missing=True))


def get_config_source() -> ConfigSource:
    """Return the group choices of the current job, and every YAML file that it may have been composed from."""
    hydra_config = HydraConfig.get()
    choices = {group: choice for group, choice in hydra_config.runtime.choices.items() if isinstance(choice, str)}
    names = [str(hydra_config.job.config_name), *(f"{group}/{choice}" for group, choice in choices.items())]
    directories = [Path(source.path) for source in hydra_config.runtime.config_sources if source.schema == "file"]
    paths = [directory / f"{name.removesuffix('.yaml')}.yaml" for directory in directories for name in names]
    given_keys = {override.partition("=")[0].lstrip("+~") for override in hydra_config.overrides.task}
    if hydra_config.job.config_name not in COMMANDS:  # the user's own primary config made the choices
        given_keys |= choices.keys()
    return ConfigSource(choices, [path for path in paths if path.is_file()], given_keys)


def load_model_config(name: str) -> dict[str, Any]:
    """Return the settings of a built-in model, or of one in --config-dir."""
    if name in list_config_options("model"):
        return get_model_config(name)
    return resolve_settings(hydra.compose(f"model/{name}").model)

"""Short messages for the errors of Hydra and OmegaConf."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from linkprob.cli.commands import Command
from linkprob.errors import LinkprobError, format_suggestions
from linkprob.registry import CONFIG_DIRECTORY, list_config_options

EXTRAS_BY_PLUGIN = {"joblib": "joblib", "submitit": "slurm", "optuna": "optuna"}


def _list_known_keys(command: Command, settings: Mapping[str, str]) -> list[str]:
    keys = [setting.key for setting in command.create_default_config().list_settings()]
    choices: dict[str, str] = {}
    for entry in yaml.safe_load((CONFIG_DIRECTORY / f"{command.name}.yaml").read_bytes())["defaults"]:
        if isinstance(entry, dict):
            choices |= entry
    for group in command.groups:
        keys.append(group)
        choice = settings.get(group, choices[group])
        if choice in list_config_options(group):
            content = yaml.safe_load((CONFIG_DIRECTORY / group / f"{choice}.yaml").read_bytes())
            keys += [f"{group}.{key}" for key in content]
    return keys


def _describe_missing_config(error: MissingConfigException) -> str:
    group, _, name = str(error.missing_cfg_file).rpartition("/")
    for plugin, extra in EXTRAS_BY_PLUGIN.items():
        if group.startswith("hydra") and name.startswith(plugin):
            return f"That needs Hydra's {plugin} plugin. Install linkprob's {extra} extra."
    options = error.options or list_config_options(group)
    return (
        f"There is no {group or 'config'} {name!r}.{format_suggestions(name, options)} Choices: {', '.join(options)}."
    )


def _describe_unknown_key(key: str, command: Command, settings: Mapping[str, str]) -> str:
    known_keys = _list_known_keys(command, settings)
    message = f"There is no setting {key}.{format_suggestions(key, known_keys)}"
    if key.startswith("model.") and "model._target_" in known_keys:  # --help lists no model's settings
        names = [name.removeprefix("model.") for name in known_keys if re.match(r"model\.[^_]", name)]
        return f"{message} This model's settings: {', '.join(names) or 'none'}."
    return f"{message} See linkprob {command.name} --help."


def _describe_error(error: Exception, command: Command, settings: Mapping[str, str]) -> str:
    lines = str(error).splitlines() or [type(error).__name__]
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        return _describe_missing_config(error)
    if match := re.match(r"Could not override '([^']*)'", lines[0]):
        return _describe_unknown_key(match[1], command, settings)
    if lines[0].startswith("Ambiguous value"):
        return f"{lines[0]}. Add -m to sweep over the values, or write a list as [a,b]."
    if isinstance(error, OverrideParseException):
        return f"Cannot parse {error.override}. Put a value that has punctuation in quotes: \"name='value'\"."
    if isinstance(error, OmegaConfBaseException) and error.full_key:
        return f"Cannot resolve {error.full_key}: {lines[0].rstrip('.')}."
    return " ".join(line.strip() for line in lines[:2])


@contextmanager
def translate_hydra_errors(command: Command, settings: Mapping[str, str]) -> Iterator[None]:
    """Raise a config's errors as `LinkprobError`. `settings` are the overrides, which select the suggested keys."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise LinkprobError(_describe_error(error, command, settings)) from error
    except ValueError as error:
        if not str(error).startswith("Config group override"):  # Hydra has no error class for `data=3`
            raise
        raise LinkprobError(f"Each of {', '.join(command.groups)} takes the name of a choice. See --help.") from error

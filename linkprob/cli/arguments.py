"""Quoting paths and names, so that Hydra's grammar leaves them as the user typed them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hydra.core.override_parser.types import Quote, QuotedString

from linkprob.cli.commands import Command
from linkprob.errors import LinkprobError
from linkprob.runs.settings import SettingKind, split_names

# The settings of YAML files in config groups that are not literals. All others are declared in runs/config.py.
GROUP_SETTING_KINDS = {"experiment.folder": SettingKind.INPUT_PATH, "model.covariates": SettingKind.NAMES}
KEY_ALIASES = {"hydra.run.dir": "output_dir", "hydra.sweep.dir": "output_dir"}
INFO_FLAGS = {"-i", "--info"}  # their value is optional
FLAGS_WITH_VALUE = {
    "-c",
    "--cfg",
    "-p",
    "--package",
    "-cd",
    "--config-dir",
    "-cn",
    "--config-name",
    "-cp",
    "--config-path",
}
MAPPING_KINDS = (SettingKind.MAPPING, SettingKind.SELECTION)
UNSWEPT_KINDS = (SettingKind.TEXT, SettingKind.OUTPUT_PATH)


class Arguments(NamedTuple):
    """Hydra's flags with their values, and the settings as (key, value)."""

    flags: list[str]
    settings: list[tuple[str, str]]


def parse_arguments(arguments: Sequence[str]) -> Arguments:
    flags = []
    settings = []
    for previous_argument, argument in zip(["", *arguments], arguments, strict=False):
        key, separator, value = argument.partition("=")
        is_flag_value = previous_argument in FLAGS_WITH_VALUE or (previous_argument in INFO_FLAGS and not separator)
        if argument.startswith("-") or is_flag_value:
            flags.append(argument)
        elif separator:
            settings.append((KEY_ALIASES.get(key, key), value))
        else:
            raise LinkprobError(
                f"Expected NAME=VALUE, such as data.path=FILE; got {argument!r}. Quote a value that has spaces."
            )
    return Arguments(flags, settings)


def quote_text(text: str) -> str:
    """Return `text` as a string literal of Hydra's grammar, without interpolation."""
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def strip_quotes(text: str) -> str:
    """Remove the quotes of a value that is one quoted string."""
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def _quote_names(text: str) -> str:
    return ",".join(map(quote_text, split_names(text)))


def _is_literal(key: str, value: str, kind: SettingKind) -> bool:
    is_column = kind is SettingKind.COLUMN or (kind is SettingKind.NAMES and key.startswith("data."))
    if is_column and value.lower() in ("true", "false"):
        return True
    if kind is SettingKind.INPUT_PATH_OR_COUNT and value.replace(",", "").isdigit():
        return True
    return kind is SettingKind.LITERAL or (value == "null" and key.startswith("data."))


def _quote_value(key: str, value: str, kind: SettingKind, is_sweep: bool) -> str:
    if _is_literal(key, value, kind):
        return value
    if kind in (SettingKind.NAMES, SettingKind.SELECTION) and value.startswith("[") and value.endswith("]"):
        return ",".join(f"[{_quote_names(names)}]" for names in value[1:-1].split("],["))
    if is_sweep and kind not in UNSWEPT_KINDS and not Path(value).expanduser().exists():
        return _quote_names(value)
    return quote_text(strip_quotes(value))


def build_overrides(command: Command, settings: Sequence[tuple[str, str]], is_sweep: bool) -> list[str]:
    """Return `settings` as Hydra overrides. In a sweep, commas separate values unless they are in an existing path."""
    kinds = GROUP_SETTING_KINDS | {
        setting.key: setting.spec.kind for setting in command.create_default_config().list_settings()
    }
    overrides = []
    mapping_items = defaultdict(list)  # lists of [key, value], since Hydra's keys cannot hold spaces or accents
    for prefixed_key, value in settings:
        key = prefixed_key.lstrip("+")
        name, _, item_key = key.partition(".")
        if item_key and kinds.get(name) in MAPPING_KINDS:
            mapping_items[name].append(f"[{quote_text(item_key)},{_quote_value(key, value, SettingKind.NAMES, False)}]")
        else:
            overrides.append(
                f"{prefixed_key}={_quote_value(key, value, kinds.get(key, SettingKind.LITERAL), is_sweep)}"
            )
    for name, items in mapping_items.items():
        if name in dict(settings):
            raise LinkprobError(f"Give {name}=... or {name}.NAME=..., not both.")
        overrides.append(f"{name}=[{','.join(items)}]")
    return overrides

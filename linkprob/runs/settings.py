"""Declaring a setting once, for validation, config files, argument quoting and --help."""

import csv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from linkprob.errors import LinkprobError, format_setting


class SettingKind(Enum):
    """What a value denotes, which decides how the command line quotes it."""

    LITERAL = auto()  # a number, a boolean or a keyword
    TEXT = auto()
    NAMES = auto()  # one name or a list
    COLUMN = auto()  # a column, or a boolean
    MAPPING = auto()  # given as NAME.KEY=VALUE
    SELECTION = auto()  # names, an input path or a mapping
    INPUT_PATH = auto()
    INPUT_PATH_OR_COUNT = auto()
    OUTPUT_PATH = auto()


class SettingSpec(NamedTuple):
    description: str
    kind: SettingKind
    validate: Callable[[str, Any], object] | None
    key: str | None


class Setting(NamedTuple):
    """A declared setting. `name` is qualified as in Python, and `key` as in a config file."""

    name: str
    key: str
    value: object
    spec: SettingSpec


def declare_setting(
    default: object,
    description: str,
    kind: SettingKind = SettingKind.LITERAL,
    *,
    validate: Callable[[str, Any], object] | None = None,
    key: str | None = None,
) -> Any:
    """Return the dataclass field of a setting.

    Args:
        description: The setting's line in --help.
        validate: Takes the qualified name and the value. It is skipped for a default of None.
        key: The name in config files and on the command line, if it differs from the field's.
    """
    metadata = {"spec": SettingSpec(description, kind, validate, key)}
    if isinstance(default, dict | list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Config:
    """A group of settings, validated on construction.

    Attributes:
        extra: Undeclared settings, such as those that a YAML file of the group adds.
    """

    prefix: ClassVar[str] = ""
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for item in fields(self):
            spec = item.metadata.get("spec")
            value = getattr(self, item.name)
            is_unset = value is None and item.default is None
            if spec and spec.validate and not is_unset:
                spec.validate(self.prefix + item.name, value)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. Missing keys get their defaults."""
        if not isinstance(values, Mapping):
            raise LinkprobError(f"{format_setting(cls.prefix[:-1])} must be a group of settings; got {values!r}.")
        extra = dict(values)
        arguments = {}
        for name, key, default in cls()._iterate_fields():
            if key in extra:
                value = extra.pop(key)
                arguments[name] = default.from_dict(value) if isinstance(default, Config) else value
        return cls(**arguments, extra=extra)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as a config file has them."""
        values = {
            key: value.to_dict() if isinstance(value, Config) else value for _, key, value in self._iterate_fields()
        }
        return {**values, **self.extra}

    def get_given_values(self) -> dict[str, Any]:
        """Return the items of `to_dict` that are not None."""
        return {key: value for key, value in self.to_dict().items() if value is not None}

    def _iterate_fields(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the name, key and value of each setting and nested group."""
        for item in fields(self):
            if item.name != "extra":
                spec = item.metadata.get("spec")
                yield item.name, (spec and spec.key) or item.name, getattr(self, item.name)

    def list_settings(self) -> list[Setting]:
        """Return the declared settings, with those of nested groups last."""
        specs = {item.name: item.metadata.get("spec") for item in fields(self)}
        settings = []
        nested_settings = []
        for name, key, value in self._iterate_fields():
            if spec := specs[name]:
                settings.append(Setting(self.prefix + name, self.prefix + key, value, spec))
            else:
                nested_settings += value.list_settings()
        return settings + nested_settings

    def list_input_paths(self) -> list[Path]:
        input_kinds = (SettingKind.INPUT_PATH, SettingKind.INPUT_PATH_OR_COUNT, SettingKind.SELECTION)
        values = [setting.value for setting in self.list_settings() if setting.spec.kind in input_kinds]
        return [Path(value).expanduser() for value in values if isinstance(value, str | Path)]


def convert_to_mapping(value: object) -> dict[str, Any] | None:
    """Return a mapping, or the list of [key, value] that the command line makes of one, as a dict. Else None."""
    is_item_list = (
        isinstance(value, list) and value and all(isinstance(item, list) and len(item) == 2 for item in value)
    )
    if not is_item_list and not isinstance(value, Mapping):
        return None
    return {str(key): item for key, item in dict(value).items()}  # type: ignore[call-overload]


def split_names(text: str) -> list[str]:
    """Return the comma-separated items of `text`, each of which may be in single or double quotes."""
    has_single_quotes = text.lstrip().startswith("'") or ",'" in text.replace(" ", "")
    rows = csv.reader(text.splitlines(), quotechar="'" if has_single_quotes else '"', skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]

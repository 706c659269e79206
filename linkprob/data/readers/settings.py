"""The settings that control how a file is read, and their spelling in messages."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import validate_boolean

Column = str | int  # a name, or a number from 1
OptionalColumn = Column | bool | None  # False disables the column; None and True infer it

_BOOLEAN_SETTINGS = ("day_first", "header", "directed", "bipartite")
_OPTIONAL_COLUMN_SETTINGS = ("time", "type", "quantity", "id", "weight", "label")


def format_remedy(**settings: object) -> str:
    """Spell `settings` for a message. Outside the command line, its spelling follows in parentheses."""
    spellings = [format_setting(f"data.{name}", value) for name, value in settings.items()]
    if spellings[0].startswith("data."):
        return " ".join(spellings)
    overrides = " ".join(f"data.{name}={_format_override_value(value)}" for name, value in settings.items())
    return f"{', '.join(spellings)} ({overrides})"


def _format_override_value(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(str, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_column(setting: object) -> bool:
    """Whether an `OptionalColumn` setting names a column."""
    return setting is not None and not isinstance(setting, bool)


def list_columns(setting: Column | Sequence[Column] | None) -> list[Column]:
    if setting is None or isinstance(setting, bool):
        return []
    return [setting] if isinstance(setting, str | int) else list(setting)


@dataclass(frozen=True)
class ReadSettings:
    """The keywords of `read_links` and `read_network` that depend on the format or layout. None means inferred."""

    layout: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    network: str | int | None = None
    time: OptionalColumn = None
    day_first: bool | None = None
    link: Column | Sequence[Column] | None = None
    entity: Column | None = None
    members: Column | None = None
    separator: str | None = None
    type: OptionalColumn = None
    quantity: OptionalColumn = None
    id: OptionalColumn = None
    context: Column | Sequence[Column] | bool | None = None
    source: Column | None = None
    target: Column | None = None
    weight: OptionalColumn = None
    label: OptionalColumn = None
    directed: bool | None = None
    bipartite: bool | None = None

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Take the fields from a reader's `arguments`, and ignore its other ones."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def __post_init__(self) -> None:
        for name in _BOOLEAN_SETTINGS:
            if getattr(self, name) is not None:
                validate_boolean(name, getattr(self, name))

    @property
    def link_columns(self) -> list[Column]:
        return list_columns(self.link)

    @property
    def context_columns(self) -> list[Column]:
        return list_columns(self.context)

    @property
    def infers_context(self) -> bool:
        return self.context is None or self.context is True

    def reject_inapplicable(self, applicable: Collection[str], subject: str) -> None:
        """Raise if a setting outside `applicable` has a value. Disabling something that is absent is allowed."""
        for field in fields(self):
            value = getattr(self, field.name)
            is_set = is_column(value) if field.name in _OPTIONAL_COLUMN_SETTINGS else value not in (None, False)
            if is_set and field.name not in applicable:
                setting = format_setting(f"data.{field.name}", value)
                raise LinkprobError(f"{setting} does not apply to {subject}. Remove that setting.")


# Groups of settings, from which each format and layout lists those that apply to it.
FILE_SETTINGS = ("delimiter", "encoding", "sheet")
GRAPH_SETTINGS = ("weight", "directed", "bipartite")
TIME_SETTINGS = ("time", "day_first")
LINK_SETTINGS = ("link", "entity", "members", "separator", "type", "quantity")
EDGE_LIST_SETTINGS = ("source", "target", "label", *GRAPH_SETTINGS, *TIME_SETTINGS)
TABLE_SETTINGS = ("layout", "header", "id", "context", *LINK_SETTINGS, *EDGE_LIST_SETTINGS)

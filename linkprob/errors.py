"""The errors that a user can cause, and the parts of their messages."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes a setting's qualified name, such as "data.time", and a value or `...` for the name alone.
type SettingFormatter = Callable[[str, object], str]


class LinkprobError(ValueError):
    """Invalid input or an invalid setting. The command line prints the message without a traceback."""


class UnknownNameError(LinkprobError, KeyError):
    """A query names an entity or node that the model has not seen."""

    __str__ = ValueError.__str__  # KeyError would quote the message


class TooLargeError(LinkprobError):
    """The job exceeds a documented limit."""


def _format_keyword_argument(name: str, value: object) -> str:
    keyword = name.rpartition(".")[2]
    return keyword if value is ... else f"{keyword}={value!r}"


_setting_formatter = ContextVar[SettingFormatter]("setting_formatter", default=_format_keyword_argument)


def format_setting(name: str, value: object = ...) -> str:
    """Spell a setting as the caller would write it: `time='COLUMN'` in Python, `data.time=COLUMN` in a shell.

    Args:
        name: The qualified name, such as "data.time", "model.dim" or "seed".
        value: A value or a placeholder for one. Without it, only the name is returned.
    """
    return _setting_formatter.get()(name, value)


@contextmanager
def use_setting_formatter(formatter: SettingFormatter) -> Iterator[None]:
    """Make `format_setting` call `formatter` within the block."""
    token = _setting_formatter.set(formatter)
    try:
        yield
    finally:
        _setting_formatter.reset(token)


def format_suggestions(name: object, known_names: Iterable[object]) -> str:
    """Return " Did you mean ...?" with the known names closest to `name`, or "" if none is close."""
    names_by_key = {str(known_name).casefold(): known_name for known_name in known_names}
    matches = difflib.get_close_matches(str(name).casefold(), names_by_key, n=3, cutoff=0.7)
    if not matches:
        return ""
    return f" Did you mean {' or '.join(repr(names_by_key[key]) for key in matches)}?"

"""Checks of settings. Each takes the setting's name for its message, and returns the valid value."""

import inspect
import math
import os
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Literal

from linkprob.errors import LinkprobError, format_setting, format_suggestions

PathLike = str | os.PathLike[str]
Auto = Literal["auto"]

MAX_SEED = 2**63 - 1

# A constructor knows its parameter as "dim"; the caller that passes the settings knows that it is "model.dim".
_setting_prefix = ContextVar("setting_prefix", default="")


def _build_error(name: str, requirement: str, value: object) -> LinkprobError:
    qualified_name = name if "." in name else _setting_prefix.get() + name
    return LinkprobError(f"{format_setting(qualified_name)} must be {requirement}; got {value!r}.")


def validate_choice[T](name: str, value: T, choices: Collection[object]) -> T:
    if value not in list(choices):  # a list also takes unhashable values
        raise _build_error(name, f"one of {', '.join(map(str, choices))}", value)
    return value


def validate_boolean(name: str, value: object) -> bool:
    return bool(validate_choice(name, value, (True, False)))


def validate_integer(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise _build_error(name, f"an integer of at least {minimum}", value)
    if maximum is not None and int(value) > maximum:
        raise _build_error(name, f"an integer of at most {maximum}", value)
    return int(value)


def validate_seed(seed: object) -> int:
    return validate_integer("seed", seed, minimum=0, maximum=MAX_SEED)


def validate_positive(name: str, value: object, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        upper_bound = "" if below == math.inf else f" and below {below:g}"
        raise _build_error(name, f"a number above 0{upper_bound}", value)
    return float(value)


def validate_non_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise _build_error(name, "a number of at least 0", value)
    return float(value)


def validate_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise _build_error(name, "a number of at least 0 and below 1", value)
    return float(value)


def validate_unless_auto[T](validate: Callable[[str, object], T], name: str, value: object) -> T | Auto:
    """Accept "auto", or a value that `validate` accepts."""
    if value == "auto":
        return "auto"
    try:
        return validate(name, value)
    except LinkprobError as error:
        raise LinkprobError(str(error).replace(" must be ", " must be auto or ", 1)) from None


def call_with_settings[T](
    function: Callable[..., T], settings: Mapping[str, object], owner: str, *, group: str | None = None
) -> T:
    """Call `function(**settings)`, with a clear error for a setting that it does not take.

    Args:
        owner: What the error calls the function.
        group: The settings' group, such as "model". It qualifies the names in errors of the checks above.
    """
    parameters = inspect.signature(function).parameters
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    unknown_names = [name for name in settings if name not in parameters]
    if unknown_names and not takes_any_keyword:
        name = unknown_names[0]
        raise LinkprobError(
            f"{owner} has no setting {name!r}.{format_suggestions(name, parameters)} "
            f"Settings: {', '.join(parameters) or 'none'}."
        )
    token = _setting_prefix.set(f"{group}." if group else "")
    try:
        return function(**settings)
    finally:
        _setting_prefix.reset(token)

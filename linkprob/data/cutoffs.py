"""The time at which a chronological split cuts."""

import datetime
import math
from numbers import Real

import numpy as np

from linkprob.data.columns import SECONDS_PER_DAY
from linkprob.errors import LinkprobError, format_setting

type Cutoff = str | float | datetime.date | np.datetime64

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DATE_RANGE = (-50_000, 50_000)  # in days since 1970: times that an error also shows as dates


def parse_cutoff(cutoff: object) -> float:
    """Return a number as it is, and a date as days since 1970. A date without a time zone is in UTC."""
    if isinstance(cutoff, Real) and not isinstance(cutoff, bool) and math.isfinite(cutoff):
        return float(cutoff)
    try:
        moment = datetime.datetime.fromisoformat(str(cutoff))
    except ValueError as error:
        raise LinkprobError(
            f"{format_setting('protocol.cutoff')} must be a number or an ISO date such as 2024-01-31; got {cutoff!r}."
        ) from error
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH).total_seconds() / SECONDS_PER_DAY


def format_time_range(first_time: float, last_time: float) -> str:
    text = f"from {first_time:.12g} to {last_time:.12g}"
    if _DATE_RANGE[0] < first_time <= last_time < _DATE_RANGE[1]:
        first_date, last_date = ((_EPOCH + datetime.timedelta(days=time)).date() for time in (first_time, last_time))
        text += f" (from {first_date} to {last_date}, if they were read from dates)"
    return text


def get_mask_from_cutoff(times: np.ndarray, cutoff: Cutoff) -> np.ndarray:
    """Mark the `times` at or after `cutoff`, which must leave some on each side."""
    is_later = times >= parse_cutoff(cutoff)
    if is_later.all() or not is_later.any():
        description = f" The times run {format_time_range(times.min(), times.max())}." if len(times) else ""
        raise LinkprobError(
            f"{format_setting('protocol.cutoff', cutoff)} leaves no {'training' if is_later.any() else 'test'} data."
            f"{description}"
        )
    return is_later

"""Numbers, dates and truth values from text, in their common spellings."""

import re

import numpy as np
lazy import pandas as pd

from linkprob.data.columns import SECONDS_PER_DAY
from linkprob.data.readers.settings import format_remedy

NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")
DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
    r"(?:[ T,]+\d\d?:\d\d.*)?"
)
# These sets are in lower case.
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "."})
TRUE = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
FALSE = frozenset({"0", "0.0", "false", "f", "no", "n"})
POSITIVE_LABELS = TRUE | {"+1", "+", "pos", "positive", "link", "edge", "present"}
NEGATIVE_LABELS = FALSE | {"-1", "-1.0", "-", "neg", "negative", "non-link", "nonlink", "non-edge", "nonedge", "absent"}

_COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)$"


class InvalidValueError(Exception):
    """The text at `index` cannot be parsed. The caller adds its location in the file."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def _to_series(texts: np.ndarray) -> pd.Series:
    series = pd.Series(texts, dtype="string")
    return series.mask(series.str.lower().isin(MISSING))


def parse_numbers(texts: np.ndarray) -> np.ndarray:
    """Floats, with NaN for missing values. A comma is a decimal mark unless it could separate thousands."""
    series = _to_series(texts).str.replace("[ \u00a0\u202f']", "", regex=True).str.replace("\u2212", "-")
    has_comma = series.str.contains(",", regex=False, na=False)
    if has_comma.any():
        is_grouped = series.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", na=False)
        if not is_grouped[has_comma].all():
            series = series.str.replace(r"\.(?=\d{3}(\D|$))", "", regex=True).str.replace(",", ".")
        elif series.str.contains(r"\.|,.*,", na=False).any():
            series = series.str.replace(",", "")
        else:
            index = int(has_comma.argmax())
            problem = f"the comma in {texts[index]!r} may mark decimals or thousands. Save it without one."
            raise InvalidValueError(index, problem)
    values = pd.to_numeric(series, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    is_invalid = ~np.isfinite(values) & series.notna().to_numpy()
    if is_invalid.any():
        index = int(is_invalid.argmax())
        raise InvalidValueError(index, f"{texts[index]!r} is not a number.")
    return values


def infer_day_first(texts: list[str]) -> bool | None:
    """Whether dates such as 21/07/2015 have their day first, or None if they do not show it."""
    matches = filter(None, map(re.compile(_DAY_AND_MONTH).match, set(texts)))
    orders = {int(match[1]) > 12 for match in matches if max(int(match[1]), int(match[2])) > 12}
    return orders.pop() if len(orders) == 1 else None


def _rewrite_year_first(series: pd.Series, day_first: bool | None) -> pd.Series:
    """Rewrite dates such as 21/07/2015 in ISO order, with one order of day and month for the whole column."""
    parts = series[series.str.match(_DAY_AND_MONTH, na=False)].str.extract(_DAY_AND_MONTH)
    if parts.empty:
        return series
    first, second, year = (parts[part].astype(int) for part in range(3))
    if day_first is None:
        day_first = infer_day_first(series.dropna().tolist())
        if day_first is None and (first != second).any():
            index = (first != second).idxmax()
            raise InvalidValueError(
                index,
                f"{series[index]!r} may have its day or its month first. Add {format_remedy(day_first=True)} "
                f"or {format_remedy(day_first=False)}, or leave times out with {format_remedy(time=False)}.",
            )
    year = year.where(year >= 100, year + np.where(year < 69, 2000, 1900))
    month = second if day_first else first
    day = first if day_first else second
    year, month, day = (part.astype("string").str.zfill(2) for part in (year, month, day))
    return pd.concat([year + "-" + month + "-" + day + parts[3], series.drop(parts.index)]).sort_index()


def _parse_days(series: pd.Series, date_format: str) -> pd.Series:
    dates = pd.to_datetime(series, format=date_format, utc=True, errors="coerce")
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / SECONDS_PER_DAY


def parse_times(texts: np.ndarray, day_first: bool | None) -> np.ndarray:
    """Numbers as they are, and dates as days since 1970, with NaN for missing values."""
    series = _to_series(texts)
    present = series.dropna()
    if present.empty:
        return np.full(len(texts), np.nan)
    if present.str.fullmatch(NUMBER.pattern).all() and not present.str.fullmatch(_COMPACT_DATE).all():
        return parse_numbers(texts)
    series = _rewrite_year_first(series, day_first)
    days = _parse_days(series, "ISO8601")
    # The lenient parser would take month 13 for a day, so it gets only what cannot be swapped.
    is_swappable = series.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)", na=False)
    needs_lenient_parser = days.isna() & series.notna() & ~is_swappable
    if needs_lenient_parser.any():
        days[needs_lenient_parser] = _parse_days(series[needs_lenient_parser], "mixed")
    is_invalid = (days.isna() & series.notna()).to_numpy()
    if is_invalid.any():
        index = int(is_invalid.argmax())
        problem = f"{texts[index]!r} is not a date. Correct it, or leave times out with {format_remedy(time=False)}."
        raise InvalidValueError(index, problem)
    return days.to_numpy(dtype=float)

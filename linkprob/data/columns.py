"""Validation of the per-link and per-edge values: ids, times, types, weights and context."""

from collections.abc import Hashable, Iterable, Sized

import numpy as np
from torch import Tensor
lazy import pandas as pd

from linkprob.errors import LinkprobError

SECONDS_PER_DAY = 86_400
RESERVED_COLUMNS = ("link", "entity", "time", "type")  # of `LinkSet.to_pandas`


def convert_to_array(values: object) -> np.ndarray:
    """Return a tensor on any device, or anything that NumPy converts, as an array."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    tensor = values.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()  # NumPy has no bfloat16


def convert_dates_to_days(dates: np.ndarray) -> np.ndarray:
    """Return the days since 1970 in UTC, with NaN for a missing date."""
    elapsed = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")
    return elapsed.total_seconds().to_numpy() / SECONDS_PER_DAY


def validate_ids(ids: Iterable[object] | None, link_count: int) -> pd.Index | None:
    """Return `ids` as a flat index, which keeps the name of a Series or index."""
    if ids is None:
        return None
    if isinstance(ids, str) or not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) != 1:
        raise LinkprobError(f"ids must be a list with a value for each link; got {type(ids).__name__}.")
    index = pd.Index(ids.tolist() if isinstance(ids, Tensor) else ids, tupleize_cols=False).to_flat_index()
    if len(index) != link_count:
        raise LinkprobError(f"ids must have one value for each of the {link_count} links; got {len(index)}.")
    return index


def validate_column(name: str, values: Iterable[object], row_count: int) -> np.ndarray:
    array = np.asarray(values if isinstance(values, Sized) else list(values))
    if array.shape != (row_count,):
        raise LinkprobError(f"{name} must have one value for each of the {row_count} rows; got {array.size}.")
    return array


def validate_numeric_column(name: str, values: Iterable[object] | None, row_count: int) -> np.ndarray | None:
    """Return finite floats. Dates become days since 1970."""
    if values is None:
        return None
    array = validate_column(name, values, row_count)
    try:
        if array.dtype.kind == "M" or (row_count and hasattr(array[0], "toordinal")):
            array = convert_dates_to_days(array)
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise LinkprobError(f"{name} must be numbers or dates: {error}.") from error
    is_finite = np.isfinite(array)
    if not is_finite.all():
        raise LinkprobError(f"{name} has no finite value in row {int(is_finite.argmin())}.")
    return array


def validate_context(context: pd.DataFrame | None, link_count: int) -> pd.DataFrame | None:
    """Return `context` indexed by link."""
    if context is None:
        return None
    if not isinstance(context, pd.DataFrame):
        raise LinkprobError(f"context must be a DataFrame with a row for each link; got {type(context).__name__}.")
    if len(context) != link_count:
        raise LinkprobError(f"context must have one row for each of the {link_count} links; got {len(context)}.")
    names = context.columns.tolist()
    if not names or context.columns.has_duplicates or not all(isinstance(name, str) for name in names):
        raise LinkprobError(f"context must have one or more columns with distinct text names; got {names}.")
    if reserved_names := [name for name in names if name in RESERVED_COLUMNS]:
        name = reserved_names[0]
        remedy = "Pass that column as times." if name == "time" else "Rename it."
        raise LinkprobError(f"The column name {name!r} is reserved, so context cannot use it. {remedy}")
    return context.reset_index(drop=True)


def get_table_contents(table: pd.DataFrame | None) -> list[object] | None:
    """Return lists and arrays that determine `table`, for a fingerprint."""
    if table is None:
        return None
    return [table.index.to_numpy(), *([name, str(column.dtype), column.to_numpy()] for name, column in table.items())]


def select_rows(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def require_columns(table: pd.DataFrame, *names: Hashable | None) -> None:
    for name in names:
        if name is not None and name not in table.columns:
            raise LinkprobError(f"There is no column {name!r}. Columns: {', '.join(map(str, table.columns))}.")

"""The settings `candidates`, `exclude` and `nodes`: names, conditions on attributes, or a file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from linkprob.completion.base import Completer
from linkprob.core.filters import FilterArgument, FilterResolver
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.runs.config import Selection
from linkprob.runs.prediction.job import PredictionJob
from linkprob.runs.settings import convert_to_mapping
lazy from linkprob.runs.prediction.filter_file import FilterFile

BOUND_NAMES = ("min", "max")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")


def _is_path(text: str) -> bool:
    """A missing file is told from a misspelled name by its suffix."""
    return Path(text).is_file() or text.lower().endswith(TABLE_SUFFIXES)


def _parse_bound(bound: Any) -> object:
    with suppress(ValueError):  # a date stays text
        return float(bound)
    return bound


def _parse_conditions(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn {"price.max": "5"} into {"price": {"max": 5.0}}."""
    conditions: dict[str, Any] = {}
    for key, value in values.items():
        column, _, bound_name = key.rpartition(".")
        if not column or bound_name not in BOUND_NAMES:
            conditions[key] = value
        elif column in values or isinstance(value, list):
            raise LinkprobError(f"The attribute {column!r} takes values, or else one min and one max.")
        else:
            conditions.setdefault(column, {})[bound_name] = _parse_bound(value)
    return conditions


class FilterSetting:
    """A setting's value as the model's argument. An unknown name is an error, except in a file.

    Attributes:
        file: The file that the value names, if it names one.
    """

    def __init__(self, name: str, value: Selection | None, job: PredictionJob[Any]) -> None:
        self.file: FilterFile | None = None
        self._names: list[Name] | None = None
        if value is None:
            return
        model = job.model
        attributes = model.attribute_table if isinstance(model, Completer) else model.filter_attributes
        resolver = FilterResolver(model.vocabulary, attributes, model.device)
        is_unknown_text = isinstance(value, str) and value not in job.names_by_text
        if (conditions := convert_to_mapping(value)) is not None:
            indices = resolver.find_indices(_parse_conditions(conditions))
        elif is_unknown_text and _is_path(str(value)):
            self.file = FilterFile(name, str(value), job, resolver)
            return
        else:
            indices = resolver.find_indices(job.resolve_names(value))  # type: ignore[arg-type]
        self._names = model.vocabulary.decode(indices).tolist()

    def select(self, keys: Mapping[str, Sequence[object]]) -> FilterArgument:
        """Return the argument for some queries, whose ids and context are the columns `keys`."""
        return self._names if self.file is None else self.file.select(keys)


class Filters:
    """The settings `candidates` and `exclude` of one command."""

    def __init__(self, job: PredictionJob[Any], candidates: Selection | None, exclude: Selection | None) -> None:
        self._settings = {
            "candidates": FilterSetting("candidates", candidates, job),
            "exclude": FilterSetting("exclude", exclude, job),
        }

    def select(self, keys: Mapping[str, Sequence[object]]) -> dict[str, Any]:
        """Return the keyword arguments of the model's call. See `FilterSetting.select`."""
        return {name: setting.select(keys) for name, setting in self._settings.items()}

    @property
    def has_file(self) -> bool:
        return any(setting.file for setting in self._settings.values())

    def is_keyed_by(self, column: str) -> bool:
        """Return whether a file has a list for each value of `column`."""
        return any(setting.file and setting.file.find_key([column]) == column for setting in self._settings.values())

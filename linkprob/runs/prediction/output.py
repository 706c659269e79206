"""The file that `linkprob predict` writes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy import pandas as pd

from linkprob.errors import LinkprobError, format_setting
from linkprob.reporting.tables import validate_table_path, write_table
from linkprob.runs.manifest import read_manifest
from linkprob.runs.ownership import TrackedFile, is_input, iterate_numbered_names
from linkprob.serialization.atomic import write_bytes
from linkprob.validation import PathLike

_ANSWER_HEADER = re.compile(
    rb"(\xef\xbb\xbf)?(((line,given,rank,)?entity|(line,)?source,target),score(,probability)?|target,probability)\n"
)
MAX_HEADER_SIZE = 100


class PredictionOutput:
    """The destination of an answer table. Construction refuses a path that must not be written.

    With `overwrite`, an earlier output is replaced. A file that has the header of one but no recorded checksum is
    probably an output too, of linkprob 0.1 or moved since. That cannot be proved, so it is kept as a backup.
    """

    def __init__(self, path: PathLike, overwrite: bool, input_paths: Sequence[Path]) -> None:
        self.path = Path(path).expanduser()
        self._file = TrackedFile(self.path.resolve())  # writes through a symlink, which stays
        self._overwrite = overwrite
        self._input_paths = input_paths
        self._validate_destination()
        validate_table_path(self._file.path)

    def _resembles_output(self) -> bool:
        if self._file.has_record or not self._file.path.is_file():
            return False
        with self._file.path.open("rb") as file:
            return _ANSWER_HEADER.fullmatch(file.readline(MAX_HEADER_SIZE)) is not None

    def _validate_destination(self) -> None:
        if not self._file.exists:
            return
        hint = f"Choose another {format_setting('output')}"
        if is_input(self.path, self._input_paths):
            raise LinkprobError(f"{self.path} is an input of this command. {hint}.")
        if self._file.path.name in read_manifest(self._file.path.parent).checksums:
            raise LinkprobError(f"{self.path} is part of a saved run. {hint}.")
        if not self._file.is_owned and not self._resembles_output():
            raise LinkprobError(f"{self.path} exists, and is not an unchanged output of linkprob predict. {hint}.")
        if not self._overwrite:
            raise LinkprobError(f"{self.path} exists. {hint}, or add {format_setting('overwrite', True)}.")

    def write(self, tables: Iterable[pd.DataFrame]) -> Path | None:
        """Write the chunks `tables` in the format of the path's suffix, and return the path of any backup."""
        backup_path = None

        def write_content(temporary_path: Path) -> None:
            nonlocal backup_path
            write_table(tables, temporary_path)
            self._validate_destination()  # the file may have appeared while the answer was computed
            if self._file.exists and not self._file.is_owned:
                backup_path = self._back_up()

        self._file.write(write_content)
        return backup_path

    def _back_up(self) -> Path:
        names = iterate_numbered_names(f"{self._file.path.stem}.backup", self._file.path.suffix)
        backup_path = next(path for path in map(self._file.path.with_name, names) if not TrackedFile(path).exists)
        write_bytes(backup_path, self._file.path.read_bytes())
        return backup_path

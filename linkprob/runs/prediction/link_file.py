"""A file of whole or partial links in any training layout, read in chunks with a progress bar."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.data.linkset import LinkSet
from linkprob.errors import LinkprobError, format_setting
from linkprob.reporting.terminal import display_progress
from linkprob.runs.config import DataConfig
from linkprob.runs.prediction.answer import build_reading_event, print_note
from linkprob.runs.prediction.job import PredictionJob
from linkprob.training.progress import ProgressCallback, ignore_progress
from linkprob.validation import PathLike, call_with_settings
lazy from linkprob.data.readers.queries import iterate_queries


class LinkFile:
    """Iterating yields chunks over the model's names and the unknown ones, and reports the latter.

    Args:
        data: How to read the file. The run's own settings apply where they fit it.
        chunk_size: The number of links in a chunk, or None for one chunk.

    Attributes:
        progress: While iterating, the callback of the progress bar.
    """

    def __init__(self, job: PredictionJob[Completer], path: PathLike, data: DataConfig, chunk_size: int | None) -> None:
        if data.path is not None:
            raise LinkprobError(f"{format_setting('data.path')} cannot apply: the file to read is {path}.")
        self._job = job
        self._path = path
        self._settings = {"chunk_size": chunk_size, **data.get_given_values()}
        self.progress: ProgressCallback = ignore_progress

    def _read_chunks(self) -> Iterator[tuple[LinkSet, float]]:
        settings: dict[str, Any] = {
            "path": self._path,
            "known": self._job.names_by_text.keys(),
            "context": list(self._job.model.context_encoder.kinds),
            "defaults": self._job.run.read_data_settings(),
            **self._settings,
        }
        return call_with_settings(iterate_queries, settings, "The reader of queries", group="data")

    def _report_unknown_names(self, links: LinkSet, is_unknown: np.ndarray) -> None:
        ids = links.get_ids()
        for entry, row in zip(np.flatnonzero(is_unknown), links.get_link_indices()[is_unknown], strict=True):
            if not self._job.can_report_names:
                break
            name = links.vocabulary.names[links.members[entry]]
            self._job.report_unknown_name(f"{self._path}, {ids.name} {ids[row]}", str(name))

    def __iter__(self) -> Iterator[LinkSet]:
        link_count = 0
        incomplete_count = 0
        with display_progress("predict") as self.progress:
            for links, fraction in self._read_chunks():
                links.vocabulary = self._job.resolve_vocabulary(links.vocabulary)
                is_unknown = self._job.model.vocabulary.lookup(links.vocabulary.names)[links.members] < 0
                self._report_unknown_names(links, is_unknown)
                if not link_count and len(is_unknown) and is_unknown.all():
                    raise LinkprobError(
                        f"The model knows none of the names in the first {len(links):,} links of {self._path}. "
                        f"If it was misread, name its columns with {format_setting('data.link')} and "
                        f"{format_setting('data.entity')}, or {format_setting('data.members')}."
                    )
                if not link_count and links.notes:
                    print_note(f"{self._path}: {'; '.join(links.notes)}.")
                yield links
                link_count += len(links)
                incomplete_count += len(np.unique(links.get_link_indices()[is_unknown]))
                self.progress(build_reading_event(fraction, links=link_count))
        if incomplete_count:
            print_note(f"{incomplete_count:,} of the {link_count:,} links had unknown names, which were left out.")


def insert_ids(table: pd.DataFrame, ids: pd.Index) -> None:
    """Insert `ids`, which has an item for each row, as the first column, under the name that the file gives it."""
    table.insert(0, "id" if ids.name is None or ids.name in table.columns else ids.name, ids)

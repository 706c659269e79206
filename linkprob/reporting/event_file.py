"""A TensorBoard event file that is written by the calling thread.

torch's SummaryWriter writes from a background thread, where an error such as a full disk prints a traceback and can
leave the caller waiting on a full queue.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from linkprob.errors import LinkprobError

FILE_VERSION = "brain.Event:2"


class EventFile:
    """A new event file in `directory`. A write error raises `LinkprobError`."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / f"events.out.tfevents.{int(time.time()):010d}.{uuid.uuid4().hex[:8]}"
        with self._translate_errors():
            directory.mkdir(parents=True, exist_ok=True)
            self._records = RecordWriter(self.path.open("wb"))
        self._write(Event(wall_time=time.time(), file_version=FILE_VERSION))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LinkprobError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def _write(self, event: Event) -> None:
        with self._translate_errors():
            self._records.write(event.SerializeToString())
            self._records.flush()  # a running TensorBoard shows the event at once

    def add_summary(self, summary: Summary, step: int = 0) -> None:
        self._write(Event(wall_time=time.time(), step=step, summary=summary))

    def close(self) -> None:
        with self._translate_errors():
            self._records.close()

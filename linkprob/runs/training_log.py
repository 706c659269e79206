"""What a training run reports as it goes: sections of its report, and progress."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from linkprob.core.section import Section
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.reporting.terminal import display_progress, print_sections
from linkprob.training.progress import ProgressCallback, ignore_progress


class TrainingLog:
    """Collects the report's sections. With `verbose`, they and the progress are printed too."""

    def __init__(self, verbose: bool) -> None:
        self.sections: list[Section] = []
        self._verbose = verbose

    def add_sections(self, *sections: Section) -> None:
        self.sections += sections
        if self._verbose:
            print_sections(sections)

    @contextmanager
    def report_progress(self, writer: TensorBoardWriter, phase: str) -> Iterator[ProgressCallback]:
        with display_progress(phase) if self._verbose else nullcontext(ignore_progress) as display_event:
            yield writer.watch(phase, display_event)

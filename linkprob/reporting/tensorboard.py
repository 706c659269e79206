"""What a run logs for TensorBoard."""

import io
import math
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageDraw
from tensorboard.compat.proto.summary_pb2 import Summary
from torch import Tensor
from torch.utils.tensorboard import summary

from linkprob.core.latent_space import LatentSpaceModel
from linkprob.core.model import Model
from linkprob.core.section import Section
from linkprob.evaluation.result import Evaluation
from linkprob.reporting.event_file import EventFile
from linkprob.reporting.map_layout import project_to_plane
from linkprob.reporting.projector import write_projector_files
from linkprob.reporting.tables import escape_markdown, to_markdown
from linkprob.training.progress import ProgressCallback, ProgressEvent
lazy from linkprob.reporting.plot_style import get_color

FRAME_SIZE = 400  # pixels
MAX_FRAME_NODES = 2000
MAX_FRAME_TIME_FRACTION = 0.04  # of a fit
HISTOGRAM_BIN_COUNT = 60


def _render_frame(positions: Tensor, memberships: Tensor) -> bytes:
    """Return a PNG sketch of the latent map. Matplotlib would take longer than a small fit."""
    stride = math.ceil(len(positions) / MAX_FRAME_NODES)
    points = project_to_plane(positions[::stride].cpu().numpy())
    points = points - (points.max(0) + points.min(0)) / 2
    pixels = FRAME_SIZE * (0.5 + 0.47 * points / (np.abs(points).max() + 1e-9))
    image = Image.new("P", (FRAME_SIZE, FRAME_SIZE), (255, 255, 255))
    drawing = ImageDraw.Draw(image)
    radius = 4 if len(points) < 300 else 2
    for pixel, group in zip(pixels.tolist(), memberships[::stride].argmax(1).tolist(), strict=True):
        drawing.circle(pixel, radius, get_color(group))
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=1)
    return buffer.getvalue()


class _ProgressLogger:
    """A progress callback that logs the metrics of each event, and as many maps as its time budget allows."""

    def __init__(self, writer: TensorBoardWriter, phase: str, callback: ProgressCallback) -> None:
        self._writer = writer
        self._phase = phase
        self._callback = callback
        self._start_time = time.perf_counter()
        self._rendering_seconds = 0.0
        self._step_offsets: dict[str, int] = {}
        self._last_steps: dict[str, int] = {}

    def _get_global_step(self, event: ProgressEvent) -> int:
        """A stage that restarts, as in the next fold, continues from its last step."""
        offset = self._step_offsets.get(event.stage, 0)
        last_step = self._last_steps.get(event.stage, -1)
        if event.step <= last_step:
            offset += last_step
        self._step_offsets[event.stage] = offset
        self._last_steps[event.stage] = event.step
        return offset + event.step

    def __call__(self, event: ProgressEvent) -> None:
        self._callback(event)
        step = self._get_global_step(event)
        for name, value in event.metrics.items():
            self._writer.add_scalar(f"{self._phase}/{event.stage}/{name}", value, step)
        if event.positions is None or event.groups is None:
            return
        now = time.perf_counter()
        if self._rendering_seconds <= MAX_FRAME_TIME_FRACTION * (now - self._start_time):
            self._writer.add_png(f"{self._phase}/latent_map", _render_frame(event.positions, event.groups), step)
            self._rendering_seconds += time.perf_counter() - now


class TensorBoardWriter:
    """Logs one run into `directory`. Use it as a context manager. A write error raises `LinkprobError`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._event_file = EventFile(directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._event_file.close()

    def watch(self, phase: str, callback: ProgressCallback) -> ProgressCallback:
        """Return a callback that calls `callback`, and logs a fit's curves and maps under the tag `phase`."""
        return _ProgressLogger(self, phase, callback)

    def add_scalar(self, tag: str, value: float, step: int = 0) -> None:
        self._event_file.add_summary(Summary(value=[Summary.Value(tag=tag, simple_value=float(value))]), step)

    def add_png(self, tag: str, picture: bytes, step: int = 0) -> None:
        width, height = Image.open(io.BytesIO(picture)).size
        image = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=picture)
        self._event_file.add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)

    def add_histogram(self, tag: str, values: np.ndarray) -> None:
        """Infinite values are left out."""
        finite_values = values[np.isfinite(values)]
        if len(finite_values):
            self._event_file.add_summary(summary.histogram(tag, finite_values, HISTOGRAM_BIN_COUNT))

    def add_metrics(self, prefix: str, result: Evaluation) -> None:
        """Log each headline metric as the scalar "prefix/metric"."""
        for name, value in result.values.items():
            self.add_scalar(f"{prefix}/{name}", value)

    def add_test(self, result: Evaluation) -> None:
        """Log the metrics, histograms and precision-recall curve of a test."""
        self.add_metrics("held_out", result)  # HParams shows the first few tags in alphabetical order
        self.add_scalar("seconds/fit", result.facts["fit_seconds"])
        if result.ranks is not None:
            self.add_histogram("held_out/log10_rank", np.log10(result.ranks.compute_mean_ranks()))
        if result.labels is not None and result.scores is not None:
            self.add_histogram("held_out/scores_of_links", result.scores[result.labels])
            self.add_histogram("held_out/scores_of_non_links", result.scores[~result.labels])
            # The curve's thresholds lie in [0, 1], so each score is replaced by its quantile.
            quantiles = np.searchsorted(np.sort(result.scores), result.scores) / len(result.scores)
            self._event_file.add_summary(summary.pr_curve("held_out/links", result.labels, quantiles))
        elif result.labels is not None and result.probabilities is not None:
            is_correct = result.labels > 0.5
            self._event_file.add_summary(summary.pr_curve("held_out/top_answer", is_correct, result.probabilities))

    def add_sections(self, sections: Iterable[Section]) -> None:
        """Log all pictures, and the tables that the terminal shows."""
        for section in sections:
            for name, picture in section.pictures.items():
                self.add_png(f"figures/{name}", picture)
            if section.table is not None and section.terminal_row_count:
                paragraphs = [*map(escape_markdown, section.lines), to_markdown(section.table)]
                tag = section.title.partition(",")[0]
                self._event_file.add_summary(summary.text(tag, "\n\n".join(paragraphs)))

    def add_positions(self, model: LatentSpaceModel) -> None:
        """Write the nodes' positions, names and groups for the Projector, in place of any earlier ones."""
        groups = [f"group {group + 1}" for group in model.memberships.argmax(1).tolist()]
        write_projector_files(self._directory, {"positions": model.positions}, {"name": model.nodes, "group": groups})
        self.add_histogram("model/position_sd", model.position_sd.cpu().numpy())

    def add_embeddings(self, model: Model) -> None:
        """Write the model's embeddings, if it has any, and their names for the Projector."""
        if embeddings := model.get_embeddings():
            write_projector_files(self._directory, embeddings, {"name": model.vocabulary.names})

    def add_settings(self, settings: Mapping[str, object]) -> None:
        """Log the run's row of HParams."""
        values = {key: value if type(value) in (int, float) else str(value) for key, value in settings.items()}
        # With the experiment summary, one run's columns would hide those of the other runs.
        _experiment, session_start, session_end = summary.hparams(values, {})
        self._event_file.add_summary(session_start)
        self._event_file.add_summary(session_end)

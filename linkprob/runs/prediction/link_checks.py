"""The queries of a completion model that ask how plausible whole links are."""

lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.errors import LinkprobError, format_setting
from linkprob.reporting.labels import insert_labels
from linkprob.reporting.tables import format_names
from linkprob.reporting.terminal import display_progress
from linkprob.runs.config import ConfigSource, DataConfig
from linkprob.runs.prediction.answer import Answer
from linkprob.runs.prediction.job import PredictionJob
from linkprob.runs.prediction.link_file import LinkFile, insert_ids
from linkprob.validation import PathLike
lazy from linkprob.evaluation.tasks import COMPLETION
lazy from linkprob.runs.inputs import load_data

CHUNK_LINK_COUNT = 2000


def _get_ids(links: LinkSet) -> pd.Index:
    return pd.RangeIndex(1, len(links) + 1, name="row") if links.ids is None else links.ids


def _format_checks(model: Completer, links: LinkSet, checks: pd.DataFrame) -> pd.DataFrame:
    """Return rows of `check_links` with the record ids of `links` and with labels."""
    table = insert_labels(model, checks.drop(columns=["row", "id"], errors="ignore"), "link")
    insert_ids(table, _get_ids(links)[checks["row"]])
    return table


def score_file(job: PredictionJob[Completer], score_links: PathLike, folds: int | None, data: DataConfig) -> Answer:
    """Score each link of a file. Those that the model was fitted on are scored by copies fitted without them."""
    # Each chunk would need its own fits, so the file is read whole unless there are none.
    link_file = LinkFile(job, score_links, data, CHUNK_LINK_COUNT if folds is None else None)
    tables = (
        _format_checks(job.model, links, job.model.check_links(links, folds, link_file.progress)) for links in link_file
    )
    return Answer(tables)


def _load_links(job: PredictionJob[Completer], data: DataConfig) -> LinkSet:
    """Read the run's file again, since it has the record ids. The model's own links stand in if there was none."""
    settings = job.run.read_data_settings() | data.get_given_values()
    if settings:
        links = load_data(DataConfig.from_dict(settings), COMPLETION, ConfigSource()).data
        assert isinstance(links, LinkSet)
        links.vocabulary = job.resolve_vocabulary(links.vocabulary)
        return links
    if not job.model.training_links.link_count:
        raise LinkprobError(f"Name the file of links to check with {format_setting('data.path', 'FILE')}.")
    return job.model.restore_training_links()


def list_surprising_links(job: PredictionJob[Completer], k: int, folds: int | None, data: DataConfig) -> Answer:
    """List the least plausible links. Each is scored by a copy of the model that was fitted without it."""
    links = _load_links(job, data)
    with display_progress("predict") as progress:
        checks = job.model.check_links(links, folds=folds, progress=progress)
    is_scored = checks["surprise"].notna()
    lines = [f"Scored {is_scored.sum():,} of the {len(links):,} links."]
    if links.notes:  # these count the records that the reader skipped
        lines.append(f"Notes: {'; '.join(links.notes)}.")
    for reason, rows in checks[~is_scored].groupby("note")["row"]:
        lines.append(f"Left out {len(rows):,} ({reason}): {format_names(_get_ids(links)[rows].tolist())}.")
    if not is_scored.all() and k < len(links):
        lines.append(f"With {format_setting('k', len(links))}, the list ends with those.")
    top_checks = checks.sort_values("surprise", ascending=False, kind="stable").head(k)
    notes = [Section("Coverage", lines, terminal_row_count=1)]
    return Answer([_format_checks(job.model, links, top_checks)], "Least plausible links", notes)

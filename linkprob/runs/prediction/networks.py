"""The queries of a prediction model."""

from collections.abc import Iterator, Sequence
from typing import Any

lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.data.pairs import Pairs
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.reporting.tables import format_cell
from linkprob.reporting.terminal import display_progress
from linkprob.runs.config import Selection
from linkprob.runs.prediction.answer import Answer, build_reading_event, print_note
from linkprob.runs.prediction.filters import Filters, FilterSetting
from linkprob.runs.prediction.job import PredictionJob
from linkprob.training.progress import ProgressEvent
from linkprob.validation import PathLike
lazy from linkprob.data.readers.side_files import iterate_pairs

type NetworkJob = PredictionJob[Predictor]

ALL_NODES = "all"
MAX_CHUNK_NODE_COUNT = 2000
MAX_CHUNK_ROW_COUNT = 100_000


def _validate_explain(model: Predictor, explain: bool) -> None:
    if explain and not model.gives_explanations:
        raise LinkprobError(
            f"{format_setting('explain', True)} cannot apply: {type(model).__name__} cannot split its scores into "
            "terms. stack, lpcm and the heuristics can."
        )


def _add_evidence(model: Predictor, table: pd.DataFrame, explain: bool) -> pd.DataFrame:
    return table.assign(evidence=pd.array(model.format_evidence(table), "str")) if explain else table


def _build_explanation_section(model: Predictor, source: Name, target: Name) -> Section:
    table = model.explain_link(source, target).table
    lines = ["The contributions sum to the score."]
    return Section(f"Why {source} and {target}", lines, table, terminal_row_count=len(table))


def _build_titled_answer(model: Predictor, table: pd.DataFrame, title: str, explain: bool) -> Answer:
    """With `explain`, each row gets a phrase, and the first its whole explanation."""
    pairs = table[["source", "target"]].head(1 if explain else 0).to_numpy(dtype=object)
    notes = [_build_explanation_section(model, *pair) for pair in pairs]
    return Answer([_add_evidence(model, table, explain)], title, notes)


def _get_node_keys(nodes: Sequence[Name]) -> dict[str, Sequence[Name]]:
    return {"source": nodes}


def list_missing_links(
    job: NetworkJob,
    node: str | None,
    k: int,
    candidates: Selection | None,
    exclude: Selection | None,
    explain: bool,
) -> Answer:
    """List the likeliest missing links of one node, or of the whole network."""
    _validate_explain(job.model, explain)
    name = None if node is None else job.resolve_name(node)
    filters = Filters(job, candidates, exclude).select({} if name is None else _get_node_keys([name]))
    table = job.model.missing_links(k, name, **filters)
    return _build_titled_answer(job.model, table, "Likeliest missing links", explain)


def list_neighbors(
    job: NetworkJob,
    nodes: Selection,
    k: int,
    candidates: Selection | None,
    exclude: Selection | None,
    include_edges: bool,
    explain: bool,
) -> Answer:
    """List the top `k` targets of each of `nodes`."""
    model = job.model
    _validate_explain(model, explain)
    sources: Any = model.nodes if nodes == ALL_NODES else FilterSetting("nodes", nodes, job).select({})
    filters = Filters(job, candidates, exclude)
    chunk_size = max(min(MAX_CHUNK_NODE_COUNT, MAX_CHUNK_ROW_COUNT // k), 1)

    def iterate_tables() -> Iterator[pd.DataFrame]:
        with display_progress("predict") as progress:
            for start in range(0, max(len(sources), 1), chunk_size):
                progress(ProgressEvent("nodes", start, len(sources)))
                chunk = sources[start : start + chunk_size]
                table = model.predict_neighbors(
                    k, chunk, **filters.select(_get_node_keys(chunk)), include_edges=include_edges
                )
                yield _add_evidence(model, table, explain)

    return Answer(iterate_tables())


def _score_pairs(model: Predictor, pairs: Pairs) -> pd.DataFrame:
    indices = model.encode(pairs)
    return model.build_pair_table(indices, model.score_numbers(indices))


def score_pair(job: NetworkJob, pair: str | Sequence[str], explain: bool) -> Answer:
    _validate_explain(job.model, explain)
    names = job.resolve_names(pair)
    if len(names) != 2:
        raise LinkprobError(f"{format_setting('pair')} must be two names, as [source,target]; got {len(names)}.")
    return _build_titled_answer(job.model, _score_pairs(job.model, [names]), "The pair", explain)


def _select_known_pairs(job: NetworkJob, path: PathLike, texts: pd.DataFrame) -> pd.DataFrame:
    is_known = texts.isin(job.names_by_text.keys())
    for (line, _), text in texts.mask(is_known).stack().dropna().items():
        if not job.can_report_names:
            break
        job.report_unknown_name(f"{path}, line {line}", text)
    return texts[is_known.all(axis="columns")]


def _iterate_scored_pairs(job: NetworkJob, path: PathLike, explain: bool) -> Iterator[pd.DataFrame]:
    line_count = 0
    answered_count = 0
    with display_progress("predict") as progress:
        for texts, fraction in iterate_pairs(path):
            known_texts = _select_known_pairs(job, path, texts)
            line_count += len(texts)
            answered_count += len(known_texts)
            if len(known_texts):
                table = _score_pairs(job.model, known_texts.astype(object).map(job.names_by_text.get))
                table.insert(0, "line", known_texts.index)
                yield _add_evidence(job.model, table, explain)
            progress(build_reading_event(fraction, pairs=line_count))
    if not answered_count:
        raise LinkprobError(f"No line of {path} can be answered.")
    if answered_count < line_count:
        print_note(
            f"Answered {answered_count:,} lines and skipped {line_count - answered_count:,} with an unknown name."
        )


def score_file(job: NetworkJob, pairs: PathLike, explain: bool) -> Answer:
    """Score the pairs of a file. Lines with an unknown name are reported and omitted."""
    _validate_explain(job.model, explain)
    return Answer(_iterate_scored_pairs(job, pairs, explain))


def position_new_node(
    job: NetworkJob, neighbors: str | Sequence[str], k: int, candidates: Selection | None, exclude: Selection | None
) -> Answer:
    names = job.resolve_names(neighbors)
    placement = job.require_method("place", "neighbors", "lpcm")(names)
    lines = [
        f"Group {int(placement.memberships.argmax()) + 1}, with probability {float(placement.memberships.max()):.2f}.",
        f"Position {', '.join(map(format_cell, placement.position.tolist()))}, with sd {placement.variance**0.5:.2f}.",
    ]
    table = pd.DataFrame({"target": job.model.nodes, "probability": placement.probabilities.cpu().numpy()})
    filters = Filters(job, candidates, exclude).select({})
    if filters["candidates"] is not None:
        table = table[table["target"].isin(filters["candidates"])]
    table = table[~table["target"].isin([*names, *(filters["exclude"] or [])])].nlargest(k, "probability")
    return Answer([table], "Likeliest missing links", [Section("The new node", lines, terminal_row_count=1)])


def list_surprising_edges(job: NetworkJob, k: int, explain: bool) -> Answer:
    _validate_explain(job.model, explain)
    return _build_titled_answer(job.model, job.model.surprising_links(k), "Least likely edges", explain)

"""A fitted model's top predictions for its own data, and the evidence for them."""

import numpy as np
lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.completion.context import TIME
from linkprob.core.model import Model
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.reporting.labels import insert_labels
from linkprob.reporting.tables import format_names
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress

CHUNK_QUERY_COUNT = 5000
REPORT_ROW_COUNT = 20
TERMINAL_ROW_COUNT = 10
MAX_COOCCURRING_MEMBERS = 3


def _build_mismatch_error(model: Model, data: LinkSet | Network) -> LinkprobError:
    return LinkprobError(f"{type(model).__name__} is a {model.task} model, and data is a {type(data).__name__}.")


def get_query_context(model: Completer, links: LinkSet, row: int) -> dict[str, object]:
    """Return the context of one of `links`, as the queries of `model` take it."""
    context = {} if links.context is None else {str(name): values.iloc[row] for name, values in links.context.items()}
    if links.times is not None:
        context[TIME] = links.times[row]
    return {name: value for name, value in context.items() if name in model.context_encoder.kinds}


def _select_query_rows(model: Completer, links: LinkSet) -> np.ndarray:
    """Return the rows of the links, latest first. Of those that must get the same answer, only the last is kept."""
    rows = np.flatnonzero(links.sizes)[::-1]
    if model.reads_context and model.context_encoder.kinds:
        return rows
    _, first_indices = np.unique(links.compute_hashes()[rows], return_index=True)
    return rows[np.sort(first_indices)]


def _predict_members(model: Completer, links: LinkSet, count: int, progress: ProgressCallback) -> pd.DataFrame:
    """The result is indexed by the rows of `links`."""
    query_rows = _select_query_rows(model, links)
    tables = []
    for start in range(0, len(query_rows), CHUNK_QUERY_COUNT):
        progress(ProgressEvent("completing each link", start, len(query_rows)))
        rows = query_rows[start : start + CHUNK_QUERY_COUNT]
        table = model.complete_many(links.select(rows), 1)
        tables.append(table.set_index(rows[table["query"]]).drop(columns=["query", "id", "rank"], errors="ignore"))
    table = pd.concat(tables).sort_values("score", ascending=False, kind="stable")
    is_repeat = table[["entity"]].assign(link=links.compute_hashes()[table.index]).duplicated()
    table = table[~is_repeat].head(count)
    table.insert(0, "given", pd.Series(list(links.select(table.index.to_numpy())), table.index, object))
    table.insert(0, "link", table.index + 1 if links.ids is None else links.ids[table.index])
    return insert_labels(model, table, "given")


def compute_top_predictions(
    model: Model, data: LinkSet | Network, count: int, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """Return the `count` likeliest missing links of a network, or further members of a link set's links.

    Args:
        model: A model fitted on `data`.
        data: The network or link set.
        count: The maximum number of rows.
        progress: Receives the steps through a link set.

    Returns:
        The table of `missing_links`. For a link set, the columns link (the record id, or else the row from 1) and
        given, and those of `complete`, indexed by the link's row.
    """
    if isinstance(model, Predictor):
        return model.missing_links(count)
    if isinstance(model, Completer) and isinstance(data, LinkSet):
        return _predict_members(model, data, count, progress)
    raise _build_mismatch_error(model, data)


def _describe_cooccurrences(model: Completer, links: LinkSet, table: pd.DataFrame) -> list[str]:
    links_by_entity = links.to_scipy().T.tocsr()
    descriptions = []
    for row, given, entity in zip(table.index, table["given"], table["entity"], strict=True):
        if entity not in links.vocabulary:
            descriptions.append("in no link, and ranked by its attributes")
            continue
        entity_links = links_by_entity[links.vocabulary.encode([entity])]
        given_links = links_by_entity[links.vocabulary.encode(given)]
        counts = (given_links @ entity_links.T).toarray()[:, 0].astype(int)
        top_indices = np.argsort(-counts, kind="stable")[:MAX_COOCCURRING_MEMBERS]
        phrases = [f"{counts[index]:,} with {given[index]}" for index in top_indices if counts[index]]
        description = ", ".join([f"in {entity_links.nnz:,} link{'' if entity_links.nnz == 1 else 's'}", *phrases])
        if model_evidence := model.format_evidence(given, entity, get_query_context(model, links, row)):
            description += f"; {model_evidence}"
        descriptions.append(description)
    return descriptions


def _describe_missing_share(model: Predictor, network: Network) -> list[str]:
    if not model.gives_probabilities:
        return []
    lines = [
        f"A probability is that of the link being missing, if the data lacks {100 * model.missing_share:g}% of the "
        f"true links ({format_setting('model.missing_share', model.missing_share)})."
    ]
    if len(network.unknown_ids):
        lines.append("That of a pair marked unknown is simply the probability of a link.")
    return lines


def build_predictions_section(model: Model, data: LinkSet | Network, predictions: pd.DataFrame) -> Section:
    """Show the first rows of `predictions`, the result of `compute_top_predictions`, with their evidence."""
    table = predictions.head(REPORT_ROW_COUNT)
    if model.gives_probabilities:
        table = table.drop(columns="score")
    if isinstance(model, Predictor) and isinstance(data, Network):
        title = "Likeliest missing links"
        lines = _describe_missing_share(model, data)
        table = table.assign(evidence=model.format_evidence(table))
    elif isinstance(model, Completer) and isinstance(data, LinkSet):
        title = "Likeliest missing members"
        lines = [
            f"The best suggestions for all {len(data):,} links. Each assumes that its link lacks one member, and is no "
            "evidence that it does."
        ]
        evidence = _describe_cooccurrences(model, data, table)
        texts = {name: table[name].map(format_names) for name in ("given", "given_labels") if name in table}
        table = table.assign(**texts, evidence=evidence)
    else:
        raise _build_mismatch_error(model, data)
    return Section(title, lines, table, terminal_row_count=TERMINAL_ROW_COUNT)

"""The DataFrames that a completer's queries return."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
lazy import pandas as pd

from linkprob.completion.beam import Beam
from linkprob.completion.plausibility import LinkScores
from linkprob.data.column_kinds import find_label_column
from linkprob.data.linkset import LinkSet
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.ops.topk import TopK

UNSCORED_NOTE = "fewer than two members occur in the other links"
EXAMPLE_COUNT = 3


class EntityNames(NamedTuple):
    """`labels` is an object array [entity_count] with None where one is missing, or None without labels."""

    vocabulary: Vocabulary
    labels: np.ndarray | None

    @classmethod
    def from_links(cls, links: LinkSet) -> EntityNames:
        attributes = links.get_entity_attributes()
        if attributes is None or (column := find_label_column(attributes)) is None:
            return cls(links.vocabulary, None)
        return cls(links.vocabulary, attributes[column].to_numpy(dtype=object, na_value=None))

    def get_labels(self, names: Iterable[Name]) -> list[str | None] | None:
        if self.labels is None:
            return None
        indices = self.vocabulary.lookup(list(names))
        return [self.labels[index] if index >= 0 else None for index in indices.tolist()]


def get_record_ids(partials: object) -> pd.Index | None:
    """Return the ids of a `LinkSet`, or the index of a Series."""
    if isinstance(partials, LinkSet):
        return partials.ids
    return partials.index.to_flat_index() if isinstance(partials, pd.Series) else None


def build_completion_table(
    top: TopK, k: int, names: EntityNames, ids: pd.Index | None, *, has_probabilities: bool, include_ranks: bool
) -> pd.DataFrame:
    """Return a row for each finite score among the first `k` of each query."""
    scores = top.scores[:, :k].cpu()
    cells = (scores > -torch.inf).numpy().nonzero()
    entities = top.columns.cpu().numpy()[cells]
    columns = {}
    if include_ranks:
        columns["query"] = cells[0]
        if ids is not None:
            columns["id"] = ids.array.take(cells[0])
        columns["rank"] = cells[1] + 1
    columns["entity"] = names.vocabulary.decode_column(entities)
    if names.labels is not None:
        columns["label"] = pd.array(names.labels[entities], dtype="str")
    columns["score"] = scores.numpy()[cells]
    if has_probabilities:
        columns["probability"] = scores.exp().numpy()[cells]
    return pd.DataFrame(columns, copy=False)


def build_beam_table(beam: Beam, names: EntityNames) -> pd.DataFrame:
    """Return a row for each set of entities."""
    entity_names = names.vocabulary.names
    rows = [(tuple(entity_names[entity] for entity in entities), score) for entities, score in beam.items()]
    table = pd.DataFrame(rows, columns=["entity", "score"])
    if names.labels is not None:
        table.insert(1, "label", [tuple(names.labels[list(entities)]) for entities in beam])
    return table


def build_link_table(links: LinkSet, results: LinkScores, names: EntityNames | None) -> pd.DataFrame:
    """Return a row for each link. Labels come from `names`, or else from the attributes of `links`."""
    table = pd.DataFrame({"row": np.arange(len(links))})
    if links.ids is not None:
        table["id"] = links.ids.array
    table["link"] = pd.Series(list(links), dtype=object)
    table["least_expected"] = pd.Series(results.worst_members, dtype=object)
    if names is None or names.labels is None:
        names = EntityNames.from_links(links)
    if (labels := names.get_labels(results.worst_members)) is not None:
        table["label"] = pd.array(labels, dtype="str")
    table["surprise"] = -results.scores
    table["note"] = pd.array(np.where(np.isnan(results.scores), UNSCORED_NOTE, ""), dtype="str")
    return table


def select_surprising_links(table: pd.DataFrame, k: int) -> pd.DataFrame:
    """Return the top `k` of a table from `build_link_table`, and warn of the links that have no score."""
    is_scored = table["surprise"].notna()
    if not is_scored.all():
        key = "id" if "id" in table else "row"
        examples = table.loc[~is_scored, key].head(EXAMPLE_COUNT).tolist()
        warnings.warn(
            f"{(~is_scored).sum():,} of the {len(table):,} links have no score, such as those with the {key}s "
            f"{examples}: {UNSCORED_NOTE}. check_links lists them all.",
            stacklevel=3,
        )
    return table[is_scored].nlargest(k, "surprise").drop(columns="note").reset_index(drop=True)

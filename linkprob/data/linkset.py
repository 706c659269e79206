"""A collection of links: sets of entities that occurred together."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
lazy import pandas as pd
lazy from numpy.typing import DTypeLike
lazy from scipy import sparse

from linkprob.data.columns import require_columns
from linkprob.data.context_checks import find_inconsistent_links, reject_derived_column
from linkprob.data.linkset_base import LinkSetBase
from linkprob.data.network import Network
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError, TooLargeError, format_setting

MAX_PAIR_COUNT = 400_000_000


def flatten_links(links: Iterable[Iterable[Name]]) -> tuple[list[Name], np.ndarray]:
    """Return the concatenated members of all links, and each link's size."""
    try:
        rows: list[Any] = list(links)
        row_types = set(map(type, rows))
        if any(issubclass(row_type, str) for row_type in row_types):
            text = next(str(row) for row in rows if isinstance(row, str))
            raise LinkprobError(f"Each link must be a list of names, not text: write [{text!r}].")
        if not row_types <= {list, tuple}:
            # A set's order depends on the process's hash seed.
            rows = [sorted(row, key=str) if isinstance(row, set | frozenset) else list(row) for row in rows]
    except TypeError as error:
        raise LinkprobError(f"Links must be lists of names: {error}.") from error
    return list(chain.from_iterable(rows)), np.fromiter(map(len, rows), dtype=np.int64, count=len(rows))


class LinkSet(LinkSetBase):
    """A sequence of links. A member repeated within a link counts once; repeated links are evidence, and are kept.

    Args:
        links: For each link, the names of its members.
        times: A number or date for each link.
        types: A category for each link.
        ids: The record id of each link, such as its order number. By default, the index of a Series of links.
        context: A table with a row for each link, in order, such as its customer. A column that is derived from the
            members, such as their count or the first of them, is refused.
        attributes: A table indexed by entity name. It may lack some entities, and list others that are in no link.

    Attributes:
        members: The concatenated entity indices of all links. Link i has members[offsets[i] : offsets[i + 1]].
        ids: A pandas Index or None. Its name is that of the column that the ids came from.
        notes: How the data was read and cleaned.
    """

    def __init__(
        self,
        links: Iterable[Iterable[Name]],
        times: Iterable[object] | None = None,
        types: Iterable[object] | None = None,
        *,
        ids: Iterable[object] | None = None,
        context: pd.DataFrame | None = None,
        attributes: pd.DataFrame | None = None,
    ) -> None:
        names, sizes = flatten_links(links)
        vocabulary = Vocabulary.from_names(names)
        if ids is None and hasattr(links, "iloc"):  # isinstance would import pandas
            ids = links.index  # type: ignore[attr-defined]
        self._initialize(vocabulary, vocabulary.encode(names), sizes, times, types, context, ids)
        if self.context is not None:
            incidence = self.to_scipy()
            for _, column in self.context.items():
                reject_derived_column(column, incidence, vocabulary.names, {})
        if attributes is not None:
            self.set_attributes(attributes)

    def validate_pair_count(self) -> None:
        """Refuse links whose co-occurring pairs would not fit in memory."""
        pair_count = int(np.minimum(self.sum_link_sizes(), len(self.vocabulary)).sum())
        if pair_count > MAX_PAIR_COUNT:
            raise TooLargeError(
                f"These links contain up to {pair_count:,} pairs of entities, which exceeds the limit of "
                f"{MAX_PAIR_COUNT:,}. The largest link has {self.sizes.max():,} members. To leave out the largest, "
                f"read the file with {format_setting('data.max_size', 1000)} or another size."
            )

    def to_scipy(self, dtype: DTypeLike = np.float32) -> sparse.csr_array:
        """Return the 0/1 incidence matrix [link_count, entity_count], with columns in the order of `entities`."""
        index_dtype = np.int32 if len(self.members) < 2**31 else np.int64
        arrays = (np.ones(len(self.members), dtype), self.members.astype(index_dtype), self.offsets.astype(index_dtype))
        return sparse.csr_array(arrays, shape=(len(self), len(self.vocabulary)))

    @classmethod
    def from_scipy(cls, matrix: sparse.sparray | np.ndarray, entities: Sequence[Name] | None = None) -> Self:
        """Construct from an incidence matrix.

        Args:
            matrix: [link_count, entity_count], dense or sparse. Nonzero entries are memberships. NaN is refused.
            entities: The name of each column. By default, its index.
        """
        incidence = sparse.csr_array(matrix, copy=True)
        if incidence.ndim != 2:
            raise LinkprobError(f"matrix must have two dimensions; got the shape {incidence.shape}.")
        if nan_count := np.count_nonzero(np.isnan(incidence.data)):
            raise LinkprobError(
                f"matrix has {nan_count:,} NaN entries. Replace them with 0 for absent or 1 for present."
            )
        incidence.sum_duplicates()
        incidence.eliminate_zeros()
        column_count = incidence.shape[1]
        vocabulary = Vocabulary.from_names(range(column_count) if entities is None else entities)
        if len(vocabulary) != column_count:
            raise LinkprobError(f"entities must be {column_count} distinct names, one for each column.")
        return cls.from_indices(vocabulary, incidence.indices, np.diff(incidence.indptr))

    def to_pandas(self) -> pd.DataFrame:
        """Return a long table with the columns link and entity, then any time, type and context.

        link holds the ids. If links share an id, it holds their indices, and link_id holds the ids.
        """
        link_indices = self.get_link_indices()
        ids = self.get_ids()
        columns = {"link": ids[link_indices], "entity": self.vocabulary.decode(self.members)}
        if ids.has_duplicates:
            columns |= {"link": link_indices, "link_id": columns["link"]}
        for name, values in {"time": self.times, "type": self.types}.items():
            if values is not None:
                columns[name] = values[link_indices]
        table = pd.DataFrame(columns).infer_objects()
        if self.context is None:
            return table
        return table.join(self.context.iloc[link_indices].reset_index(drop=True))

    @classmethod
    def from_pandas(
        cls,
        table: pd.DataFrame,
        link: str | Sequence[str] = "link",
        entity: str = "entity",
        time: str | None = None,
        type: str | None = None,
        context: str | Sequence[str] = (),
        *,
        attributes: pd.DataFrame | None = None,
    ) -> Self:
        """Construct from a long table.

        Args:
            table: Has a row for each member. Rows without an entity are skipped.
            link: The column or columns that identify a link, and give its id. Several give a tuple.
            entity: The column of the members' names.
            time: The column of times, by default any "time". A link takes the value of its first row.
            type: The column of types, by default any "type". A link takes the value of its first row.
            context: The column or columns of the context. One that varies within links, or is derived from their
                members, is refused.
            attributes: As in the constructor.
        """
        key_columns = [link] if isinstance(link, str) else list(link)
        context_columns = [context] if isinstance(context, str) else list(context)
        require_columns(table, *key_columns, entity, time, type, *context_columns)
        context_columns = [name for name in context_columns if name != (time or "time")]
        table = table[table[entity].notna()]
        if table[key_columns].isna().any(axis=None):
            raise LinkprobError(f"A row has no value in {' or '.join(key_columns)}, so it belongs to no link.")
        link_indices = table.groupby(key_columns, sort=False).ngroup().to_numpy()
        order = np.argsort(link_indices, kind="stable")
        sizes = np.bincount(link_indices)
        first_indices = order[sizes.cumsum() - sizes]
        first_rows = table.iloc[first_indices]
        members, names = table[entity].factorize()
        times = first_rows.get(time or "time")
        types = first_rows.get(type or "type")
        context_table = first_rows[context_columns] if context_columns else None
        vocabulary = Vocabulary.from_names(names.tolist())
        ids = first_rows.set_index(key_columns).index
        links = cls.from_indices(vocabulary, members[order], sizes, times, types, context_table, ids)
        for name in context_columns:
            codes = table[name].astype(str).where(table[name].notna()).factorize()[0]  # list cells are not hashable
            links.clear_context(name, find_inconsistent_links(name, codes, link_indices, first_indices))
            reject_derived_column(first_rows[name], links.to_scipy(), vocabulary.names, {})
        if attributes is not None:
            links.set_attributes(attributes)
        return links

    def to_network(self) -> Network:
        """Return the co-occurrence network. An edge's weight is the number of links that contain both ends."""
        self.validate_pair_count()
        incidence = self.to_scipy()
        return Network.from_scipy(sparse.triu(incidence.T @ incidence, 1), self.entities, directed=False)

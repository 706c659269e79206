"""The inferred structure of a table. Parsing follows it and makes no further decision."""

from dataclasses import dataclass

import numpy as np

from linkprob.data.readers.tables.header import Header
from linkprob.data.readers.tables.list_cells import ListSyntax
from linkprob.data.readers.tables.table import Table

LINK_LAYOUTS = ("lines", "long", "list", "onehot")
NETWORK_LAYOUTS = ("edges", "matrix", "adjacency")


@dataclass(frozen=True)
class TableSchema:
    """A layout and the role of each column. Columns are indices from 0. `str(schema)` describes it.

    Attributes:
        layout: One of `LINK_LAYOUTS` or `NETWORK_LAYOUTS`.
        header: The column names and the first row of data.
        link_columns: The key that groups rows into links. Without one, each row is a link.
        member_columns: The columns that hold members, a list of members, or the cells of a matrix.
        id_columns: The record id. Without one, a link is known by its first line.
        context_columns: The columns of `LinkSet.context`.
        requires_context: Whether unusable context is an error. Otherwise it is left out.
        list_syntax: How a cell of the list layout is split.
        end_columns: The source and the target of an edge.
        quantity_column: Rows with a quantity of 0 or less are left out.
        label_column: Marks each pair as a link or a non-link.
        direction_column: Marks each edge as directed or undirected.
        requires_times: Whether a missing time is an error. Otherwise it discards all times.
        row_names, column_names: The node of each row and column of a matrix.
        directed: The direction that the file declares, if any.
        assumptions: Notes on what the contents could not confirm.
    """

    layout: str
    header: Header
    link_columns: tuple[int, ...] = ()
    member_columns: tuple[int, ...] = ()
    id_columns: tuple[int, ...] = ()
    context_columns: tuple[int, ...] = ()
    requires_context: bool = False
    list_syntax: ListSyntax | None = None
    end_columns: tuple[int, ...] = ()
    quantity_column: int | None = None
    weight_column: int | None = None
    label_column: int | None = None
    direction_column: int | None = None
    type_column: int | None = None
    time_column: int | None = None
    requires_times: bool = False
    day_first: bool | None = None
    row_names: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    directed: bool | None = None
    bipartite: bool = False
    assumptions: tuple[str, ...] = ()

    def get_name(self, column: int) -> str:
        is_named = column < len(self.header.names) and self.header.names[column]
        return self.header.names[column] if is_named else str(column + 1)

    def _describe_layout(self) -> str:
        members = ", ".join(map(self.get_name, self.member_columns[:4]))
        keys = " and ".join(map(self.get_name, self.link_columns))
        match self.layout:
            case "lines" if self.header.names:
                return f"one link a line under the header {members}"
            case "lines" if self.member_columns[:1] != (0,):
                return f"one link a line, with members from column {self.get_name(self.member_columns[0])} on"
            case "lines":
                return "one link a line"
            case "long":
                return f"a row for each member: links by {keys or 'row'}, members from {members}"
            case "list":
                return f"lists in {members}, {self.list_syntax}"
            case "onehot":
                return f"one-hot, with {len(self.member_columns):,} columns of entities"
            case "edges":
                source, target = map(self.get_name, self.end_columns)
                return f"an edge list from column {source} to column {target}"
            case "matrix":
                naming = "with" if self.header.names else "without"
                return f"a {len(self.row_names):,} × {len(self.column_names):,} matrix {naming} names"
        return "an adjacency list"

    def describe(self) -> list[str]:
        """One note for the layout, one for each optional column, and the assumptions."""
        optional_columns = {
            "quantities": self.quantity_column,
            "weights": self.weight_column,
            "labels": self.label_column,
            "directions": self.direction_column,
            "times": self.time_column,
            "types": self.type_column,
            "ids": self.id_columns[0] if self.id_columns and self.id_columns != self.link_columns else None,
        }
        notes = [
            f"{role} from {self.get_name(column)}" for role, column in optional_columns.items() if column is not None
        ]
        kinds = ["two kinds of node"] if self.bipartite else []
        return [self._describe_layout(), *kinds, *notes, *self.assumptions]

    def __str__(self) -> str:
        context = ", ".join(map(self.get_name, self.context_columns))
        return "; ".join([*self.describe(), *([f"context from {context}"] if context else [])])


def parse_time_column(table: Table, schema: TableSchema, notes: list[str]) -> np.ndarray | None:
    """The time of each row of `table`, or None. A reason for discarding them is appended to `notes`."""
    if schema.time_column is None:
        return None
    times = table.parse_times(schema.time_column, schema.day_first)
    is_missing = np.isnan(times)
    if not is_missing.any():
        return times
    name = table.names[schema.time_column]
    if schema.requires_times:
        raise table.body.build_error(is_missing.argmax(), f"there is no time in column {name}.")
    notes.append(f"left out the times in {name}, as {is_missing.sum():,} rows have none")
    return None

"""The timed contacts that a network's edges were merged from."""

from typing import NamedTuple

import numpy as np

from linkprob.data.columns import select_rows


class EdgeEvents(NamedTuple):
    """Every listed occurrence of an edge, in order of time.

    Attributes:
        edge_rows: int64 [event_count], indices into the network's `edge_ids`.
        times: float64 [event_count], ascending.
        weights: float64 [event_count], or None if the network has no weights.
    """

    edge_rows: np.ndarray
    times: np.ndarray
    weights: np.ndarray | None

    def __repr__(self) -> str:
        return f"EdgeEvents({len(self.times):,} events)"

    def select(self, rows: np.ndarray) -> EdgeEvents:
        """Return the events at `rows`, which are indices or a mask."""
        return EdgeEvents(self.edge_rows[rows], self.times[rows], select_rows(self.weights, rows))

    def select_edges(self, is_retained: np.ndarray) -> EdgeEvents:
        """Return the events of the edges in the mask `is_retained`, with rows that count only those edges."""
        events = self.select(is_retained[self.edge_rows])
        new_rows = is_retained.cumsum() - 1
        return events._replace(edge_rows=new_rows[events.edge_rows])

"""The indexes of the context columns that a fit uses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.hybrid.context.column_index import ColumnIndex
from linkprob.completion.hybrid.context.history import HistoryIndex
from linkprob.completion.hybrid.context.selection import ContextColumn
from linkprob.completion.queries import Queries
from linkprob.data.linkset import LinkSet
from linkprob.ops.module import State, StateModule
from linkprob.serialization.json_tensor import decode_json, encode_json


class ContextIndexes(StateModule):
    """Each index is a child module, which loading creates from the saved list of columns."""

    encoded_columns: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_columns")

    @property
    def indexes(self) -> list[ColumnIndex]:
        return [child for child in self.children() if isinstance(child, ColumnIndex)]

    def _create_indexes(self, columns: Sequence[ContextColumn], device: torch.device) -> None:
        self._modules.clear()
        for number, column in enumerate(columns):
            index_class = HistoryIndex if column.kind == "history" else ColumnIndex
            self.add_module(f"index{number}", index_class(column).to(device))

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        encoded_columns = state_dict.get(f"{prefix}encoded_columns", self.encoded_columns)
        columns = decode_json(encoded_columns) if len(encoded_columns) else []
        self._create_indexes([ContextColumn(*column) for column in columns], self.encoded_columns.device)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def fit(
        self, links: LinkSet, columns: Sequence[ContextColumn], context: Mapping[str, np.ndarray], device: torch.device
    ) -> None:
        self.encoded_columns = encode_json(list(map(list, columns)), device)
        self._create_indexes(columns, device)
        for index in self.indexes:
            index.fit(links, context[index.column.name], device)

    def count_values(self, queries: Queries) -> Tensor:
        """Return Tensor[query_count], the number of values that each query gives in these columns."""
        counts = torch.zeros_like(queries.sizes)
        for index in self.indexes:
            counts += index.get_given_values(queries)[0].bincount(minlength=queries.query_count)
        return counts

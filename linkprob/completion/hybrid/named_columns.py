"""A tensor whose last dimension is addressed by name."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor

from linkprob.ops.module import StateModule
from linkprob.serialization.json_tensor import decode_json, encode_json


class NamedColumns(StateModule):
    """The names are saved with the values, so a saved model does not depend on their order in the code."""

    values: Tensor  # [..., column_count]
    encoded_names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("values", "encoded_names")

    def set_columns(self, columns: Mapping[str, Tensor]) -> None:
        self.values = torch.stack(list(columns.values()), -1)
        self.encoded_names = encode_json(list(columns), self.values.device)
        self.clear_cache()

    @cached_property
    def names(self) -> list[str]:
        return decode_json(self.encoded_names)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[..., self.names.index(name)]

    def unbind(self, values: Tensor) -> dict[str, Tensor]:
        """Name the columns of `values`, a Tensor[..., column_count] that was derived from this module's."""
        return dict(zip(self.names, values.unbind(-1), strict=True))

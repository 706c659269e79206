"""A neural set model, and the example of a `NeuralCompleter`."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from linkprob.completion.neural import NeuralCompleter
from linkprob.completion.queries import Queries
from linkprob.core.neural import TrainerSettings
from linkprob.validation import validate_fraction, validate_integer


class SetEncoder(NeuralCompleter, registry_name="set_encoder"):
    """Pools the given members' embeddings, passes them through residual layers, and scores every entity by a softmax.

    Args:
        dim: The width of the embeddings and the layers.
        layers: The number of residual layers.
        dropout: The probability of dropping a unit in training.
    """

    _min_gpu_size = 2000
    reads_context = False
    default_trainer: ClassVar = {"learning_rate": 0.005, "weight_decay": 0.1}

    def __init__(
        self,
        dim: int = 256,
        layers: int = 2,
        dropout: float = 0.3,
        trainer: TrainerSettings = None,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(trainer=trainer, seed=seed, device=device)
        self.dim = validate_integer("dim", dim)
        self.layers = validate_integer("layers", layers, minimum=0)
        self.dropout = validate_fraction("dropout", dropout)

    def build_modules(self, entity_count: int) -> None:
        self.embedding = nn.EmbeddingBag(entity_count, self.dim, mode="sum", include_last_offset=True)
        self.blocks = nn.ModuleList(self._build_block() for _ in range(self.layers))
        self.norm = nn.Sequential(nn.LayerNorm(self.dim), nn.Dropout(self.dropout))
        self.output = nn.Linear(self.dim, entity_count)
        # Training starts from the popularity model.
        nn.init.zeros_(self.output.weight)
        self.output.bias.data.copy_((self.counts + 1).log())

    def _build_block(self) -> nn.Module:
        return nn.Sequential(
            nn.LayerNorm(self.dim),
            nn.Linear(self.dim, 2 * self.dim),
            nn.GELU(),
            nn.Dropout(self.dropout),
            nn.Linear(2 * self.dim, self.dim),
        )

    def encode_queries(self, queries: Queries) -> Tensor:
        """Return Tensor[query_count, dim]."""
        hidden = self.embedding(queries.members, queries.offsets) / queries.sizes[:, None].clamp(min=1).sqrt().float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.norm(hidden)

    def forward(self, queries: Queries) -> Tensor:
        return self.output(self.encode_queries(queries))

    def score_candidates(self, queries: Queries, candidates: Tensor) -> Tensor:
        weight = self.output.weight.index_select(0, candidates)
        return nn.functional.linear(self.encode_queries(queries), weight, self.output.bias[candidates])

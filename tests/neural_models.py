"""Neural models as a researcher would write them."""

import torch

import linkprob as lp


class DotProduct(lp.NeuralPredictor):
    def __init__(self, dim=32, trainer=None, seed=0, device="cpu"):
        super().__init__(trainer=trainer, seed=seed, device=device)
        self.dim = dim

    def build_modules(self, node_count):
        self.embedding = torch.nn.Embedding(node_count, self.dim)

    def forward(self, pairs):
        return self.embedding(pairs).prod(0).sum(1)


class BagOfMembers(lp.NeuralCompleter):
    def __init__(self, dim=32, trainer=None, seed=0, device="cpu"):
        super().__init__(trainer=trainer, seed=seed, device=device)
        self.dim = dim

    def build_modules(self, entity_count):
        self.embedding = torch.nn.EmbeddingBag(entity_count, self.dim, include_last_offset=True)
        self.layers = torch.nn.Sequential(
            torch.nn.BatchNorm1d(self.dim), torch.nn.Dropout(0.2), torch.nn.Linear(self.dim, entity_count)
        )

    def forward(self, queries):
        return self.layers(self.embedding(queries.members, queries.offsets))

"""The base of the models that have one linear classifier for each entity."""

import numpy as np
import torch
from torch import Tensor, nn

from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST
from linkprob.data.linkset import LinkSet
from linkprob.data.splits import hide_members
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import create_empty_parameter
from linkprob.training.progress import ProgressCallback
from linkprob.training.trainer import Trainer, TrainerJob
from linkprob.validation import validate_integer

REFINE_BATCH_SIZE = 128
REFINE_LEARNING_RATE = 0.01
REFINE_REPORT_INTERVAL = 10


class LinearCompleter(SparseTermCompleter):
    """score(a) = bias_a + Σ over b in q of weight_ba: the log-odds that a is in the link.

    Attributes:
        pairs: The sparsity pattern of `weights`, with a row for each given member b.
        weights: Tensor[entry_count].
        bias: Tensor[entity_count].
    """

    log_scores = True
    scores_empty_queries = True

    def __init__(self, refine_steps: int, seed: int, device: str | torch.device) -> None:
        super().__init__(seed, device)
        self.refine_steps = validate_integer("refine_steps", refine_steps, minimum=0)
        self.pairs = CSRMatrix()
        self.weights = create_empty_parameter()
        self.bias = create_empty_parameter()

    def _set_weights(self, pairs: CSRMatrix, weights: Tensor, bias: Tensor) -> None:
        self.pairs = pairs.with_values(weights.new_empty(0))
        self.weights = nn.Parameter(weights.float())
        self.bias = nn.Parameter(bias.float())

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        return SPARSE_ENTRY_COST * queries.compute_sum(self.pairs.get_row_sizes(queries.members))

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        member_indices, entry_indices = self.pairs.get_entry_indices(queries.members)
        return ScoreTerms.from_bias(
            self.bias,
            query_constants=self.bias.new_zeros(queries.query_count),
            query_index=queries.query_index[member_indices],
            entities=self.pairs.columns.index_select(0, entry_indices),
            values=self.weights.index_select(0, entry_indices),
        )

    def _refine_weights(self, links: LinkSet, progress: ProgressCallback) -> None:
        """Take `refine_steps` steps on the completion loss: the cross-entropy of a training link's hidden member."""
        usable_rows = np.flatnonzero(links.sizes > 1)
        if not self.refine_steps or not len(usable_rows):
            return
        rng = np.random.default_rng(self.seed)
        masked_score = self.tensor(-torch.inf, torch.float32)

        def compute_batch_loss(step: int) -> Tensor:
            given, hidden = hide_members(links.select(rng.choice(usable_rows, REFINE_BATCH_SIZE)), rng)
            queries = self.encode(given)
            scores = self(queries).index_put((queries.query_index, queries.members), masked_score)
            return nn.functional.cross_entropy(scores, self.tensor(self.vocabulary.encode(hidden)))

        job = TrainerJob(
            stage="refining",
            module=self,
            compute_loss=compute_batch_loss,
            step_count=self.refine_steps,
            report_interval=REFINE_REPORT_INTERVAL,
            generator=self.create_generator(),
        )
        Trainer(learning_rate=REFINE_LEARNING_RATE, scheduler="constant", warmup_steps=0).fit(job, progress)

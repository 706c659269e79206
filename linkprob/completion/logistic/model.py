"""Leave-one-entity-out logistic regression: section 4.8 of Goldenberg, Kubica and Komarek (2003)."""

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.linear import LinearCompleter
from linkprob.completion.logistic.blocks import iterate_blocks
from linkprob.completion.logistic.solver import solve_regressions
from linkprob.completion.logistic.training_data import TrainingData
from linkprob.completion.tuning import Trial, tune_hyperparameter
from linkprob.data.linkset import LinkSet
from linkprob.data.splits import LinkSplit
from linkprob.errors import TooLargeError, format_setting
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.validation import Auto, validate_choice, validate_positive, validate_unless_auto

C_GRID = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
MAX_AUTO_ALL_PAIRS_ENTITY_COUNT = 1000
MAX_ALL_PAIRS_ENTITY_COUNT = 10_000
MAX_COST = 10_000_000_000  # entries in a pass
MAX_TRIAL_COST = 20_000_000  # above it, a sample of the entities chooses C
MAX_HELD_OUT_LINK_COUNT = 20_000
MAX_TRIAL_QUERY_COUNT = 2000  # of those whose hidden member is in the sample


class Logistic(LinearCompleter, registry_name="logistic"):
    """Entity a's weights minimize ‖w‖²/2 + C Σ log loss, for classifying the links by whether they contain a.

    Args:
        C: scikit-learn's inverse penalty, or "auto" to choose by validation. Intercepts are not penalized.
        pairs_kept: Whether "all" pairs have a weight, or only "cooccurring" ones. "auto" is all up to 1,000 entities.
        tolerance: The relative decrease in loss below which the solver stops.
        refine_steps: The gradient steps on the completion loss after the fit.
    """

    _min_gpu_size = 20_000

    def __init__(
        self,
        C: float | Auto = "auto",
        pairs_kept: str = "auto",
        tolerance: float = 0.01,
        refine_steps: int = 0,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(refine_steps, seed, device)
        self.C = validate_unless_auto(validate_positive, "C", C)
        self.pairs_kept = validate_choice("pairs_kept", pairs_kept, ["auto", "all", "cooccurring"])
        self.tolerance = validate_positive("tolerance", tolerance)

    def _build_training_data(self, links: LinkSet) -> TrainingData:
        entity_count = len(links.vocabulary)
        if self.pairs_kept == "auto":
            use_all_pairs = entity_count <= MAX_AUTO_ALL_PAIRS_ENTITY_COUNT
        else:
            use_all_pairs = self.pairs_kept == "all"
        if use_all_pairs and entity_count > MAX_ALL_PAIRS_ENTITY_COUNT:
            raise TooLargeError(
                f"entity_count={entity_count:,} exceeds the limit of {MAX_ALL_PAIRS_ENTITY_COUNT:,} for "
                f"{format_setting('model.pairs_kept', 'all')}."
            )
        return TrainingData(links, self.device, use_all_pairs=use_all_pairs)

    def _fit_regressions(self, data: TrainingData, targets: Tensor, C: float, progress: ProgressCallback) -> None:
        """Fit the regressions of `targets`. The other entities score -inf."""
        state = self.checkpoint.load_state("weights") or {
            "weights": torch.zeros_like(data.pairs.values),
            "bias": torch.full_like(data.counts, -torch.inf),
        }
        weights = state["weights"]
        bias = state["bias"]
        fitted_count = int(bias.isfinite().sum())
        for block_targets, block in iterate_blocks(data, targets[bias[targets].isinf()], penalty=1 / C):
            solution, losses = solve_regressions(block, self.tolerance, record_losses=not fitted_count)
            if not fitted_count:
                for step, loss in enumerate(losses):
                    progress(ProgressEvent("first block", step, len(losses) - 1, {"loss": loss}))
            _, entry_indices = data.pairs.get_entry_indices(block_targets)
            weights[entry_indices], bias[block_targets] = block.unpack_weights(solution)
            fitted_count += len(block_targets)
            self.checkpoint.save_if_due("weights", lambda: state)
            progress(ProgressEvent("logistic", fitted_count, len(targets), {"final_loss": losses[-1]}))
        # The rows are targets, and scoring needs them to be given members. The pattern is symmetric.
        transposed_order = data.pairs.columns.sort(stable=True).indices
        self._set_weights(data.pairs, weights[transposed_order], bias)

    def _create_trial(self, split: LinkSplit) -> Trial[float]:
        """All values of C share the training data, and on large data fit only a sample of the entities."""
        links = split.train.sort_by_frequency()
        model = self.clone()
        model._set_entities(links)
        data = model._build_training_data(links)
        is_sampled = np.random.default_rng(self.seed).random(data.entity_count) < MAX_TRIAL_COST / data.total_cost
        hidden_members = links.vocabulary.lookup(split.hidden)
        rows = np.flatnonzero((hidden_members >= 0) & is_sampled[hidden_members])[:MAX_TRIAL_QUERY_COUNT]

        def fit(C: float) -> Logistic:
            model._fit_regressions(data, self.tensor(np.flatnonzero(is_sampled)), C, ignore_progress)
            return model

        return Trial(fit, LinkSplit(links, [split.given[row] for row in rows], [split.hidden[row] for row in rows]))

    def _choose_inverse_penalty(self, links: LinkSet, progress: ProgressCallback) -> float:
        if self.C != "auto":
            return self.C
        return tune_hyperparameter(
            self, links, "C", C_GRID, progress, create_trial=self._create_trial, max_queries=MAX_HELD_OUT_LINK_COUNT
        )

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        data = self._build_training_data(links)
        if data.total_cost > MAX_COST:
            raise TooLargeError(
                f"logistic would read {data.total_cost:,} entries in each pass, which exceeds the limit of "
                f"{MAX_COST:,}. Use naive_bayes or hybrid."
            )
        C = self._choose_inverse_penalty(links, progress)
        self._fit_regressions(data, torch.arange(self.entity_count, device=self.device), C, progress)
        self.set_fit_metadata(C=C)
        self._refine_weights(links, progress)

"""Minibatches that are shuffled anew in each epoch."""

import math

import numpy as np
import torch
from torch import Tensor

from linkprob.training.config import TrainerConfig

AUTO_EPOCH_COUNT = 100
MAX_AUTO_STEP_COUNT = 2500
MIN_AUTO_BATCH_SIZE = 32
AUTO_STEPS_PER_EPOCH = 10
MIN_REPORT_INTERVAL = 10
MAX_REPORT_INTERVAL = 100


class BatchSampler:
    """Gives the examples of each step. They depend only on the seed and the step, so a fit can resume anywhere.

    Args:
        max_auto_batch_size: The limit of batch_size="auto".
    """

    def __init__(
        self, config: TrainerConfig, example_count: int, max_auto_batch_size: int, seed: int, device: torch.device
    ) -> None:
        batch_size = config.batch_size
        if batch_size == "auto":
            batch_size = min(max(example_count // AUTO_STEPS_PER_EPOCH, MIN_AUTO_BATCH_SIZE), max_auto_batch_size)
        self.steps_per_epoch = math.ceil(example_count / batch_size)
        if config.max_epochs == "auto":
            self.step_count = min(AUTO_EPOCH_COUNT * self.steps_per_epoch, MAX_AUTO_STEP_COUNT)
        else:
            self.step_count = config.max_epochs * self.steps_per_epoch
        self.report_interval = min(max(self.steps_per_epoch, MIN_REPORT_INTERVAL), MAX_REPORT_INTERVAL)
        self._example_count = example_count
        self._seed = seed
        self._device = device
        self._epoch = -1
        self._batches: tuple[Tensor, ...] = ()

    def get_batch(self, step: int) -> Tensor:
        """Return the example indices of a step, counted from 1. An epoch's batches differ in size by at most one."""
        epoch, batch_index = divmod(step - 1, self.steps_per_epoch)
        if epoch != self._epoch:
            order = np.random.default_rng([self._seed, epoch]).permutation(self._example_count)
            self._batches = torch.as_tensor(order, device=self._device).tensor_split(self.steps_per_epoch)
            self._epoch = epoch
        return self._batches[batch_index]

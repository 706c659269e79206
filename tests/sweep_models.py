"""Models whose process dies or times out. Worker processes import them by name."""

import os
import signal
from pathlib import Path

import torch

from linkprob.completion.baselines import Popular
from linkprob.serialization import checkpoint


class Killed(Popular):
    """With seed 1, the fit kills its own process."""

    def __init__(self, seed=0, device="auto"):
        super().__init__(seed=seed, device=device)

    def _fit(self, links, progress):
        if self.seed == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        super()._fit(links, progress)


class TimedOut(Popular):
    """A fit without a checkpoint saves one, and then sends its own process the signal of submitit's timeout."""

    def __init__(self, seed=0, device="auto"):
        super().__init__(seed=seed, device=device)

    def _fit(self, links, progress):
        is_resumed = bool(self.checkpoint.load_state("fit"))
        with Path("fits.log").open("a") as log:
            print("resumed" if is_resumed else "started", file=log)
        if not is_resumed:
            checkpoint.SAVE_INTERVAL_SECONDS = 0
            self.checkpoint.save_state("fit", {"step": torch.ones(1)})
            os.kill(os.getpid(), signal.SIGUSR2)
        super()._fit(links, progress)

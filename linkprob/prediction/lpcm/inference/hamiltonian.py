"""Hamiltonian Monte Carlo for a batch of chains, whose state is Tensor[chain_count, parameter_count]."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import torch
from torch import Tensor

INITIAL_STEP_SIZE = 0.2
STEP_SIZE_JITTER = 0.4  # relative; a fixed trajectory length can return to its start
TRAJECTORY_LENGTH = 3.8  # in units in which the posterior has unit variance
MAX_LEAPFROG_COUNT = 48
TARGET_ACCEPTANCE_RATE = 0.75
# The warm-up's windows, as (fraction of its transitions, adaptation rate of the log step size, whether it ends with a
# new mass matrix).
WARMUP_WINDOWS = ((0.05, 0.5, False), (0.2, 0.3, True), (0.5, 0.2, True), (0.1, 0.3, False), (0.15, 0.08, False))

type Jump = Callable[[Tensor], Tensor]


class Density(Protocol):
    def compute_log_density(self, state: Tensor) -> Tensor: ...

    def compute_gradient(self, state: Tensor) -> Tensor: ...


class MassMatrix:
    """A block-diagonal matrix, in which each dense block repeats.

    A block that all axes of the positions share stays valid while the positions rotate.

    Args:
        blocks: Each is a positive definite Tensor[size, size].
        repeat_counts: The number of consecutive copies of each block.
    """

    def __init__(self, blocks: Sequence[Tensor], repeat_counts: Sequence[int]) -> None:
        self._blocks = [block.double() for block in blocks]
        self._repeat_counts = repeat_counts
        self._sizes = [len(block) * count for block, count in zip(blocks, repeat_counts, strict=True)]
        factors = [torch.linalg.cholesky(block) for block in self._blocks]
        self._factors = [factor.T.float() for factor in factors]
        self._inverses = [factor.cholesky_inverse().float() for factor in factors]

    def _multiply(self, vectors: Tensor, blocks: Sequence[Tensor]) -> Tensor:
        parts = zip(vectors.split(self._sizes, 1), blocks, strict=True)
        return torch.cat([(part.reshape(-1, len(block)) @ block).view_as(part) for part, block in parts], 1)

    def compute_momentum(self, noise: Tensor) -> Tensor:
        """Map standard normal `noise` to a draw whose covariance is this matrix."""
        return self._multiply(noise, self._factors)

    def compute_velocity(self, momentum: Tensor) -> Tensor:
        return self._multiply(momentum, self._inverses)

    def adapt(self, gradients: Tensor) -> Self:
        """Return the matrix estimated from a Tensor[sample_count, parameter_count] of gradients of the log density.

        Their second moment is the mean curvature. Unlike the states' covariance, it needs no chain to have mixed.
        """
        blocks = []
        for part, previous_block in zip(gradients.split(self._sizes, 1), self._blocks, strict=True):
            samples = part.reshape(-1, len(previous_block)).double()
            curvature = samples.T @ samples / len(samples)
            # Few samples leave directions without curvature, along which a step would overshoot.
            shrinkage = 1 / (1 + (len(samples) / len(curvature)) ** 2)
            blocks.append(curvature.lerp(curvature.diag().maximum(previous_block.diag() / 4).diag(), shrinkage))
        return type(self)(blocks, self._repeat_counts)


class HamiltonianSampler:
    """Advances all chains together. A transition never waits for the device.

    Attributes:
        state: Tensor[chain_count, parameter_count].
    """

    def __init__(self, density: Density, state: Tensor, mass: MassMatrix, generator: torch.Generator) -> None:
        self._density = density
        self._mass = mass
        self._generator = generator
        self._set_state(state)
        self._set_step_size(state.new_tensor(INITIAL_STEP_SIZE))

    def _set_state(self, state: Tensor) -> None:
        self.state = state
        self._log_density = self._density.compute_log_density(state)
        self._gradient = self._density.compute_gradient(state)

    def _set_step_size(self, step_size: Tensor) -> None:
        self._step_size = step_size
        self._leapfrog_count = min(math.ceil(TRAJECTORY_LENGTH / float(step_size)), MAX_LEAPFROG_COUNT)

    def _compute_kinetic_energy(self, momentum: Tensor) -> Tensor:
        return (momentum * self._mass.compute_velocity(momentum)).sum(1) / 2

    def run_transition(self) -> Tensor:
        """Propose the end of one trajectory for each chain. Return Tensor[chain_count] of acceptance probabilities."""
        state = self.state
        options: dict[str, Any] = {"generator": self._generator, "dtype": state.dtype, "device": state.device}
        step_sizes = self._step_size * (1 + STEP_SIZE_JITTER * (2 * torch.rand(len(state), 1, **options) - 1))
        momentum = self._mass.compute_momentum(torch.randn(state.shape, **options))
        initial_energy = self._compute_kinetic_energy(momentum) - self._log_density

        gradient = self._gradient
        for step in range(self._leapfrog_count):
            momentum.addcmul_(step_sizes, gradient, value=1 if step else 0.5)
            state = torch.addcmul(state, step_sizes, self._mass.compute_velocity(momentum))
            gradient = self._density.compute_gradient(state)
        momentum.addcmul_(step_sizes, gradient, value=0.5)

        log_density = self._density.compute_log_density(state)
        energy = self._compute_kinetic_energy(momentum) - log_density
        probabilities = (initial_energy - energy).clamp(max=0).exp().nan_to_num(0)
        is_accepted = torch.rand(len(state), **options) < probabilities
        self.state = state.where(is_accepted[:, None], self.state)
        self._gradient = gradient.where(is_accepted[:, None], self._gradient)
        self._log_density = log_density.where(is_accepted, self._log_density)
        return probabilities

    def warm_up(self, transition_count: int) -> None:
        """Adapt the step size, the number of steps and the mass matrix."""
        for fraction, adaptation_rate, adapts_mass in WARMUP_WINDOWS:
            gradients = []
            for _ in range(math.ceil(fraction * transition_count)):
                error = self.run_transition().mean() - TARGET_ACCEPTANCE_RATE
                self._step_size = self._step_size * (adaptation_rate * error).exp()
                gradients.append(self._gradient)
            self._set_step_size(self._step_size)
            if adapts_mass:
                self._mass = self._mass.adapt(torch.cat(gradients))

    def sample(self, chain_length: int, thinning: int, jump: Jump | None = None) -> tuple[Tensor, float]:
        """Return Tensor[chain_count, chain_length, parameter_count] of draws, and the acceptance rate.

        Args:
            jump: A further transition that preserves the density, which runs once for each draw.
        """
        draws = self.state.new_empty(len(self.state), chain_length, self.state.shape[1])
        acceptance_sum = self.state.new_zeros(())
        for index in range(chain_length):
            if jump is not None:
                self._set_state(jump(self.state))
            for _ in range(thinning):
                acceptance_sum += self.run_transition().mean()
            draws[:, index] = self.state
        return draws, float(acceptance_sum) / (chain_length * thinning)

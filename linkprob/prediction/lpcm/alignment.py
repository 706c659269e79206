"""Rigid motions of a batch of fits, which change no distance. Positions are Tensor[fit_count, dim, node_count]."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.prediction.lpcm.posterior import Posterior


class RigidMotion(NamedTuple):
    rotation: Tensor  # [fit_count, dim, dim], orthogonal
    translation: Tensor  # [fit_count, dim, 1]

    def apply(self, positions: Tensor) -> Tensor:
        return self.rotation @ positions + self.translation


@torch.no_grad()
def find_principal_axes(positions: Tensor) -> RigidMotion:
    """Return the motion that centers `positions`, with uncorrelated axes in descending order of variance."""
    mean = positions.mean(2, keepdim=True)
    centered = positions - mean
    _, eigenvectors = torch.linalg.eigh((centered @ centered.mT).cpu())
    rotation = eigenvectors.mT.flip(1).to(positions.device)
    # The longer tail of each axis is the positive one, so that similar fits are not mirror images.
    skewness = (rotation @ centered).pow(3).sum(2, keepdim=True)
    rotation = torch.where(skewness < 0, -rotation, rotation)
    return RigidMotion(rotation, -rotation @ mean)


@torch.no_grad()
def find_procrustes_motion(positions: Tensor, reference: Tensor) -> RigidMotion:
    """Return the motion that takes `positions` nearest to `reference`, by least squares."""
    mean = positions.mean(2, keepdim=True)
    reference_mean = reference.mean(2, keepdim=True)
    left_vectors, _, right_vectors = torch.linalg.svd(((reference - reference_mean) @ (positions - mean).mT).cpu())
    rotation = (left_vectors @ right_vectors).to(positions.device)
    return RigidMotion(rotation, reference_mean - rotation @ mean)


@torch.no_grad()
def move_posterior(posterior: Posterior, motion: RigidMotion) -> None:
    """Apply `motion` in place to the positions, their priors and the groups' centers."""
    for points in (posterior.positions.mean, posterior.positions.prior_mean, posterior.mixture.centers.mT):
        points.copy_(motion.apply(points))

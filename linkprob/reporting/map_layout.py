"""The two-dimensional arrays from which the maps of a latent space are drawn."""

from typing import NamedTuple

import numpy as np

from linkprob.core.latent_space import LatentSpaceModel, require_latent_space
from linkprob.errors import LinkprobError
from linkprob.prediction.base import Predictor

MAX_DRAWN_EDGES = 4000


class MapLayout(NamedTuple):
    points: np.ndarray  # [node_count, 2]
    groups: np.ndarray  # [node_count], each node's most probable group
    position_sds: np.ndarray  # [node_count]
    degrees: np.ndarray  # [node_count]
    segments: np.ndarray  # [drawn_edge_count, 2 ends, 2], for a sample of the edges
    projection_note: str  # empty if the points are the positions


def project_to_plane(positions: np.ndarray) -> np.ndarray:
    """Return [node_count, 2]: `positions` in the plane of their first two principal components.

    The plane's axes are those nearest to the first two coordinates. Eigenvectors would flip or swap between the maps of
    two similar fits.
    """
    if positions.shape[1] <= 2:
        return np.pad(positions, [(0, 0), (0, 2 - positions.shape[1])])
    centered = positions - positions.mean(0)
    plane = np.linalg.eigh(centered.T @ centered).eigenvectors[:, -2:]
    left_vectors, _, right_vectors = np.linalg.svd(plane[:2].T)
    return centered @ plane @ left_vectors @ right_vectors


def _describe_projection(positions: np.ndarray, points: np.ndarray) -> str:
    dim = positions.shape[1]
    if dim <= 2:
        return ""
    variance_fraction = points.var(0).sum() / positions.var(0).sum()
    return f"projected from {dim} dimensions, with {variance_fraction:.0%} of the variance"


def compute_map_layout(model: LatentSpaceModel) -> MapLayout:
    require_latent_space(model)
    if not isinstance(model, Predictor):
        raise LinkprobError(f"model must be a prediction model; got {type(model).__name__}.")
    positions = model.positions.double().cpu().numpy()
    points = project_to_plane(positions)
    edges = model.space.decode(model.edge_ids).cpu().numpy().T
    drawn_rows = np.random.default_rng(0).permutation(len(edges))[:MAX_DRAWN_EDGES]
    return MapLayout(
        points=points,
        groups=model.memberships.argmax(1).cpu().numpy(),
        position_sds=model.position_sd.cpu().numpy(),
        degrees=np.bincount(edges.ravel(), minlength=len(points)),
        segments=points[edges[drawn_rows]],
        projection_note=_describe_projection(positions, points),
    )

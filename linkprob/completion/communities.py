"""Vectors that say which entities belong to one community, even if no short path joins them."""

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components

from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import scatter_sum

DIM = 256
BLOCK_WIDTH = 32  # of the columns that are diffused together, which bounds the memory
STEP_COUNT = 64
CHECK_INTERVAL = 8
MIN_MEAN_SQUARE = 1e-3  # below it, the walk has mixed and further steps change nothing of use
SHRINKAGE = 0.1  # the squared norm below which a vector is mostly noise


def compute_community_vectors(links: LinkSet, device: torch.device) -> Tensor:
    """Diffuse random vectors by a walk from an entity to one of its links, and on to one of that link's members.

    Returns:
        Tensor[entity_count, DIM] with norms below 1. The dot product of two rows is high if long walks from both
        entities end in the same part of their connected component. It is near 0 in links without communities.
    """
    incidence = links.to_scipy()[links.sizes > 1]
    counts = incidence.sum(0)
    link_means = CSRMatrix.from_scipy(sparse.diags_array(1 / incidence.sum(1)) @ incidence, device)
    entity_means = CSRMatrix.from_scipy((sparse.diags_array(1 / counts.clip(min=1)) @ incidence.T).tocsr(), device)
    _, labels = connected_components(sparse.block_array([[None, incidence.T], [incidence, None]]), directed=False)
    components = torch.as_tensor(labels[: len(counts)], device=device).long()
    probabilities = torch.as_tensor(counts / counts.sum(), device=device).float()[:, None]  # the stationary ones
    component_weights = probabilities / scatter_sum(components, probabilities, len(labels))[components]

    rng = np.random.default_rng(0)
    blocks = []
    for _ in range(DIM // BLOCK_WIDTH):
        noise = torch.as_tensor(rng.standard_normal((len(counts), BLOCK_WIDTH), dtype=np.float32), device=device)
        block = (noise / (DIM * probabilities).sqrt()).nan_to_num(posinf=0, neginf=0)
        block -= scatter_sum(components, component_weights.nan_to_num() * block, len(labels))[components]
        for step in range(1, STEP_COUNT + 1):
            block = entity_means.matmul(link_means.matmul(block))
            if step % CHECK_INTERVAL == 0 and (probabilities * block**2).sum() * DIM / BLOCK_WIDTH < MIN_MEAN_SQUARE:
                break
        blocks.append(block)
    vectors = torch.cat(blocks, 1)
    return vectors.div_((vectors.norm(dim=1, keepdim=True) ** 2 + SHRINKAGE).sqrt())

"""Each entity's candidate parents, and the score of every family (an entity with its parents) that they allow."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.link_index import deduplicate_links
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost
from linkprob.ops.topk import find_sparse_topk

MAX_ALL_PAIRS_ENTITY_COUNT = 2000
FREQUENT_CANDIDATE_FRACTION = 0.25  # above that count, the candidates reserved for the most frequent entities
HOST_CHUNK_SIZE = 4_000_000


def _compute_association(pair_counts: Tensor, first_counts: Tensor, second_counts: Tensor, link_count: int) -> Tensor:
    """Return the gain in log-likelihood from an arc between two entities, whatever its sign."""
    neither_counts = link_count - first_counts - second_counts + pair_counts
    cells = [pair_counts, first_counts - pair_counts, second_counts - pair_counts, neither_counts]
    margins = [first_counts, link_count - first_counts, second_counts, link_count - second_counts]
    constant_term = torch.full_like(pair_counts, link_count * math.log(link_count))
    cell_terms = sum((cell.xlogy(cell) for cell in cells), constant_term)
    return cell_terms - sum(margin.xlogy(margin) for margin in margins)


def find_candidate_parents(links: LinkSet, candidate_count: int, device: torch.device) -> np.ndarray:
    """Return [entity_count, candidate_count]: the most strongly associated entities, and some of the most frequent.

    An entity that inhibits another may never co-occur with it, but that is detectable only if it is frequent.
    """
    pairs = CSRMatrix.from_scipy(compute_cooccurrence(links), device)
    counts = torch.as_tensor(links.count_entities(), device=device).double()
    # The first frequent_count entities are tested against every entity, and the first reserved_count always selected.
    if len(counts) <= MAX_ALL_PAIRS_ENTITY_COUNT:
        frequent_count = len(counts)
        reserved_count = 0
    else:
        frequent_count = candidate_count + 1
        reserved_count = int(candidate_count * FREQUENT_CANDIDATE_FRACTION)

    chunks = []
    for start, stop in partition_by_cost(pairs.offsets.diff() + frequent_count, get_chunk_size(device)):
        rows = torch.arange(start, stop, device=device)
        grid_children, grid_parents = torch.cartesian_prod(rows, torch.arange(frequent_count, device=device)).T
        row_indices, neighbors, neighbor_pair_counts = pairs.gather_rows(rows)
        is_rare = neighbors >= frequent_count
        children = torch.cat([grid_children, rows[row_indices[is_rare]]])
        parents = torch.cat([grid_parents, neighbors[is_rare]])
        pair_counts = torch.cat([pairs.get_values(grid_children, grid_parents), neighbor_pair_counts[is_rare]])

        gains = _compute_association(pair_counts.double(), counts[children], counts[parents], len(links)).float()
        gains.masked_fill_(parents < reserved_count, torch.inf)
        gains.masked_fill_(parents == children, -torch.inf)
        chunks.append(find_sparse_topk(children - start, parents, gains, len(rows), candidate_count).columns)
    return torch.cat(chunks).cpu().numpy()


def iterate_joint_counts(links: LinkSet, variables: np.ndarray, device: torch.device) -> Iterator[Tensor]:
    """Count the links in each joint state of each row of `variables`. Variable i is bit i of the state.

    Args:
        variables: Entity indices [row_count, variable_count]. The index -1 is a variable that is always absent.

    Yields:
        float64 Tensor[chunk_size, 2^variable_count] for consecutive chunks of rows.
    """
    distinct_links, inverse = deduplicate_links(links)
    links_by_entity = distinct_links.to_scipy(np.int32).T.tocsr()
    repeat_counts = np.bincount(inverse)
    rows, slots = np.nonzero(variables >= 0)
    shape = (len(variables), len(links.vocabulary))
    variable_bits = sparse.csr_array(((1 << slots).astype(np.int32), (rows, variables[rows, slots])), shape=shape)
    state_count = 1 << variables.shape[1]
    entry_counts = np.where(variables >= 0, np.diff(links_by_entity.indptr)[variables], 0).sum(1)
    for start, stop in partition_by_cost(torch.from_numpy(entry_counts + 4 * state_count), HOST_CHUNK_SIZE):
        row_count = stop - start
        link_states = variable_bits[start:stop] @ links_by_entity
        cells = np.repeat(np.arange(row_count) * state_count, np.diff(link_states.indptr)) + link_states.data
        counts = np.bincount(cells, repeat_counts[link_states.indices], row_count * state_count)
        counts = counts.reshape(row_count, state_count)
        counts[:, 0] = len(links) - counts.sum(1)
        yield torch.as_tensor(counts, device=device).double()


def list_parent_sets(candidate_count: int, max_parents: int) -> list[int]:
    """Return the sets as bit masks over the candidates, smallest first."""
    sizes = range(min(max_parents, candidate_count) + 1)
    return [sum(1 << slot for slot in slots) for size in sizes for slots in combinations(range(candidate_count), size)]


def compute_family_scores(
    links: LinkSet, candidates: np.ndarray, parent_sets: list[int], penalty: float, device: torch.device
) -> np.ndarray:
    """Return [entity_count, set_count]: each entity's log-likelihood given those parents, less `penalty` × BIC's."""
    states = torch.arange(1 << candidates.shape[1], device=device)
    # A configuration is one state of one set's parents. It sums the candidates' joint states that agree with it.
    configurations = [(states & mask) == value for mask in parent_sets for value in (states & mask).unique().tolist()]
    states_to_configurations = torch.stack(configurations, 1).double()
    parameter_counts = torch.tensor([1 << mask.bit_count() for mask in parent_sets], device=device)
    identity = torch.eye(len(parent_sets), dtype=torch.float64, device=device)
    configurations_to_sets = identity.repeat_interleave(parameter_counts, 0)
    penalties = penalty * math.log(len(links)) / 2 * parameter_counts.float()

    scores = []
    for counts in iterate_joint_counts(links, np.column_stack([candidates, np.arange(len(candidates))]), device):
        absent_counts, present_counts = (counts.unflatten(1, (2, -1)) @ states_to_configurations).unbind(1)
        totals = absent_counts + present_counts
        log_likelihoods = (
            absent_counts.xlogy(absent_counts) + present_counts.xlogy(present_counts) - totals.xlogy(totals)
        )
        scores.append(log_likelihoods @ configurations_to_sets - penalties)
    return torch.cat(scores).cpu().numpy()

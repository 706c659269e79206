from collections import Counter

import numpy as np
import pytest
import torch

from linkprob.ops import segments
from linkprob.ops.device import resolve_device

DEVICE = resolve_device("auto")
pytestmark = pytest.mark.parametrize("seed", range(8))


def draw_integers(seed, high, max_count=30):
    rng = np.random.default_rng(seed)
    return torch.tensor(rng.integers(high, size=rng.integers(max_count) if seed else 0), device=DEVICE)


def test_expand_ranges_matches_python_ranges(seed):
    sizes = draw_integers(seed, 4)
    starts = 7 * sizes.flip(0)
    ranges = enumerate(zip(starts.tolist(), sizes.tolist(), strict=True))
    expected = [[index, value] for index, (start, size) in ranges for value in range(start, start + size)]
    assert torch.stack(segments.expand_ranges(starts, sizes), 1).tolist() == expected


def test_coalesce_entries_matches_a_counter(seed):
    keys = draw_integers(seed, 9)
    values = torch.arange(len(keys), device=DEVICE).float()
    expected = Counter()
    for key, value in zip(keys.tolist(), values.tolist(), strict=True):
        expected[key] += value
    distinct_keys, sums = segments.coalesce_entries(keys, values)
    assert list(zip(distinct_keys.tolist(), sums.tolist(), strict=True)) == sorted(expected.items())


def test_lookup_values_matches_a_dict(seed):
    sorted_keys = draw_integers(seed, 40).unique()
    values = sorted_keys + 0.5
    table = dict(zip(sorted_keys.tolist(), values.tolist(), strict=True))
    keys = torch.arange(-2, 45, device=DEVICE)
    assert segments.lookup_values(sorted_keys, values, keys).tolist() == [table.get(key, 0) for key in keys.tolist()]


def test_segment_ranks_count_earlier_equal_ids(seed):
    segment_ids = draw_integers(seed, 6).sort().values
    ids = segment_ids.tolist()
    expected = [ids[:index].count(segment_id) for index, segment_id in enumerate(ids)]
    assert segments.compute_segment_ranks(segment_ids, 6).tolist() == expected


def test_partition_covers_every_item_within_the_cost(seed):
    costs = draw_integers(seed, 15)
    ranges = segments.partition_by_cost(costs, 12)
    assert [index for start, stop in ranges for index in range(start, stop)] == list(range(len(costs)))
    assert all(costs[start : stop - 1].sum() < 12 for start, stop in ranges)

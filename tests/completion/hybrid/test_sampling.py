"""The shortcuts of training and retrieval, against the plain computation."""

import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.completion.hybrid.listwise import LabeledShortlists, SlotSampler
from linkprob.completion.hybrid.sparse_scores import SparseScores, search_keys


@pytest.mark.parametrize("width", [1, 5, 16, 17, 128, 1000])
def test_strata_partition_the_slots(width):
    sampler = SlotSampler(width, 16, torch.device("cpu"))
    slots = [
        start + offset for start, size in zip(sampler.starts, sampler.sizes, strict=True) for offset in range(size)
    ]
    assert slots == list(range(width))


def test_the_sampled_loss_approximates_the_cross_entropy():
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(2, 40, 1, generator=generator).repeat(1000, 1, 1)
    is_valid = (torch.arange(40) < 35).expand(2000, -1)
    answers = torch.tensor([7, 40]).repeat(1000)  # a candidate, and the tail
    ranker = lp.create("hybrid").ranker
    ranker.set_linear_weights({0: 0.5}, 1, generator)
    compute_loss = ranker._create_sampled_loss(
        LabeledShortlists(features, is_valid, answers), torch.zeros(2000, dtype=torch.bool), generator
    )
    with torch.no_grad():
        expected = torch.nn.functional.cross_entropy(ranker(features, is_valid), answers)
        assert float(compute_loss(torch.arange(2000))) == pytest.approx(float(expected), abs=0.05)


@pytest.mark.parametrize("column_count", [10, 300, 2**31])
@pytest.mark.parametrize("query_count", [3, 100])
def test_sparse_scores_match_a_dictionary(query_count, column_count):
    rng = np.random.default_rng(0)
    keys = rng.integers(3, size=200) * column_count + rng.integers(10, size=200)
    values = rng.integers(3, size=200).astype(np.float32)
    sums = {key: values[keys == key].sum() for key in np.unique(keys).tolist()}
    scores = SparseScores.from_entries(torch.tensor(keys), torch.tensor(values), query_count * column_count)
    assert dict(zip(scores.keys.tolist(), scores.values.tolist(), strict=True)) == sums

    top = scores.find_topk(query_count, column_count, 4)
    assert (
        top.columns[0].tolist() == sorted((key for key in sums if key < column_count), key=lambda key: -sums[key])[:4]
    )
    assert top.scores[3:].isneginf().all()
    _, is_present = search_keys(scores.keys, torch.arange(30), query_count * column_count)
    assert is_present.tolist() == [key in sums for key in range(30)]

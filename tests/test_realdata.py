"""Public data, from the directory that --data names."""

import numpy as np
import pytest

import linkprob as lp
from benchmarks import inputs
from benchmarks.completers import REFERENCE_MRR, REPRODUCED_MODELS
from benchmarks.harness import Benchmark

pytestmark = pytest.mark.realdata


@pytest.mark.parametrize("name", ["auton-lab", "cocktails", "groceries", "email-enron", "vis-coauthors"])
def test_reference_mrr(name, data_directory):
    splits = [inputs.load_link_split(Benchmark(data_directory), name)]
    mrrs = [lp.evaluate(lp.create(model), splits).values["mrr"] for model in REPRODUCED_MODELS]
    np.testing.assert_allclose(mrrs, REFERENCE_MRR[name][:4], atol=0.005)


def test_bic_finds_sampsons_three_factions(data_directory):
    monks = lp.read_network(data_directory / "networks/sampson.directed.tsv", directed=True)
    assert lp.create("lpcm").fit(monks).details()["clusters"] == 3


def test_s50_alcohol_difference_lowers_the_odds_of_friendship(data_directory):
    directory = data_directory / "networks"
    network = lp.read_network(
        directory / "s50.directed.tsv", directed=True, covariates=directory / "s50.covariates.tsv"
    )
    model = lp.create("lpcm", dim=2, degree_effects=False, covariates=["difference:smoke1", "difference:alcohol1"])
    table = model.fit(network).coefficient_table().set_index("term")
    assert table.estimate["difference:alcohol1"] < 0

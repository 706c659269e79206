import numpy as np
import pandas as pd
import pytest
import torch
from neural_models import BagOfMembers

import linkprob as lp
from linkprob.completion.batches import hide_random_members
from linkprob.completion.queries import Queries
from linkprob.data import simulate
from linkprob.testing import check_model

SPLITS = lp.split(simulate.teams(1000, 150))


class Bias(lp.NeuralCompleter):
    def build_modules(self, entity_count):
        self.bias = torch.nn.Parameter(torch.zeros(entity_count))

    def forward(self, queries):
        return self.bias.expand(queries.query_count, -1)


def compute_mrr(model):
    return lp.evaluate(model, SPLITS).values["mrr"]


def test_model_of_stock_layers_meets_the_contract():
    check_model(BagOfMembers(trainer={"max_epochs": 2}))


@pytest.mark.parametrize(
    "trainer",
    [None, {"loss": "binary"}, {"loss": "pairwise"}, {"negative_count": 20, "batch_size": 32, "max_epochs": 20}],
    ids=str,
)
def test_model_of_stock_layers_nears_counting(trainer):
    assert compute_mrr(BagOfMembers(trainer=trainer)) > 0.75 * compute_mrr(lp.create("counting"))


def test_set_encoder_learns_a_three_way_interaction():
    links, triples = simulate.simlink()
    model = lp.create("set_encoder", dim=64, dropout=0, trainer={"max_epochs": 25}).fit(links)
    completions = model.complete_many([triple[:2] for triple in triples], 1).entity
    assert np.mean(completions == [triple[2] for triple in triples]) >= 0.9


def test_hidden_member_is_uniform_and_never_given():
    links = Queries.from_matrix(torch.arange(3).repeat(3000, 1))
    batch = hide_random_members(links, torch.Generator().manual_seed(0))
    assert (batch.queries.compute_sum(batch.queries.members) + batch.hidden == 3).all()
    np.testing.assert_allclose(batch.hidden.bincount(), 1000, rtol=0.08)


def test_sampled_softmax_estimates_the_full_softmax():
    weights = 1 / np.arange(1, 61)
    pairs = np.random.default_rng(0).choice(60, (4000, 2), p=weights / weights.sum())
    links = lp.LinkSet(pairs.tolist())
    trainer = {"batch_size": 16, "max_epochs": 2, "learning_rate": 0.05, "validation_fraction": 0}
    full, sampled = (Bias(trainer | {"negative_count": count}, device="cpu").fit(links) for count in ("auto", 16))
    slope, _ = np.polyfit(full.bias.detach(), sampled.bias.detach(), 1)
    assert slope == pytest.approx(1, abs=0.15)  # it is about 0.4 without the correction


def test_set_encoder_scores_candidates_like_forward(links):
    model = lp.create("set_encoder", dim=8, trainer={"max_epochs": 2}).fit(links)
    queries = model.encode(list(links)[:5])
    candidates = model.tensor([1, 4, 30])
    torch.testing.assert_close(model.score_candidates(queries, candidates), model(queries)[:, candidates])


class ContextBias(lp.NeuralCompleter):
    def build_modules(self, entity_count):
        self.bias = torch.nn.Embedding(self.context_encoder.sizes["venue"], entity_count, padding_idx=0)

    def forward(self, queries):
        return self.bias(queries.context["venue"])


def test_training_batches_have_their_links_context():
    venues = np.arange(90) % 3
    links = lp.LinkSet([[f"{venue}a", f"{venue}b"] for venue in venues], context=pd.DataFrame({"venue": venues}))
    model = ContextBias({"max_epochs": 10, "learning_rate": 0.1}).fit(links)
    table = model.complete_many([["0a"]] * 2, k=2, context=pd.DataFrame({"venue": [2, 1]}))
    assert table.entity.str[0].tolist() == ["2", "2", "1", "1"]


def test_model_that_needs_a_context_column_meets_the_contract():
    check_model(ContextBias({"max_epochs": 1}), context=pd.DataFrame({"venue": ["vis", "chi"]}))

import numpy as np
import pandas as pd
import pytest
import torch
from neural_models import BagOfMembers, DotProduct
from torch import nn

import linkprob as lp
from linkprob.core.warm_start import IndexMap, copy_parameters, shuffle_examples
from linkprob.data import simulate
from linkprob.data.vocabulary import Vocabulary

FROZEN_TRAINER = {"learning_rate": 1e-12, "max_epochs": 1}


class CustomerBias(lp.NeuralCompleter):
    def build_modules(self, entity_count):
        self.bias = nn.Embedding(self.context_encoder.sizes["customer"], entity_count, padding_idx=0)

    def forward(self, queries):
        return self.bias(queries.context["customer"])


def build_layers(count, feature_count):
    return nn.ModuleDict(
        {
            "input": nn.Embedding(count, 3),
            "leading_padding": nn.Embedding(count + 1, 2, padding_idx=0),
            "trailing_padding": nn.Embedding(count + 1, 2, padding_idx=count),
            "square": nn.Linear(count, count),
            "features": nn.Linear(feature_count, 2),
        }
    )


def test_parameters_are_mapped_by_name():
    previous = build_layers(3, 7)
    layers = build_layers(4, 9)
    expected = {name: tensor.clone() for name, tensor in layers.state_dict().items()}
    source = previous.state_dict()
    expected["input.weight"][[0, 3]] = source["input.weight"][[2, 0]]
    expected["leading_padding.weight"][[0, 1, 4]] = source["leading_padding.weight"][[0, 3, 1]]
    expected["trailing_padding.weight"][[0, 3, 4]] = source["trailing_padding.weight"][[2, 0, 3]]
    expected["square.weight"][[0, 0, 3, 3], [0, 3, 0, 3]] = source["square.weight"][[2, 2, 0, 0], [2, 0, 2, 0]]
    expected["square.bias"][[0, 3]] = source["square.bias"][[2, 0]]
    expected["features.bias"] = source["features.bias"]
    copy_parameters(previous, layers, [IndexMap.from_vocabularies(Vocabulary(list("abc")), Vocabulary(list("cxya")))])
    torch.testing.assert_close(dict(layers.state_dict()), expected)


def test_examples_keep_their_order_when_data_is_added():
    links = simulate.teams(300, 20)
    first, second = (
        shuffle_examples(part.vocabulary, part.members, part.sizes, seed=0)
        for part in (links[:200].sort_by_frequency(), links)
    )
    assert first.tolist() == second[second < 200].tolist()
    assert abs(np.corrcoef(second, np.arange(300))[0, 1]) < 0.2


def test_a_predictor_keeps_its_scores_among_new_nodes(network):
    model = DotProduct(trainer=FROZEN_TRAINER).fit(network)
    expected = model.score(network.edges)
    model.fit(lp.Network([("new", network.nodes[0]), *network.edges[::-1]]), warm_start=True)
    torch.testing.assert_close(model.score(network.edges), expected)


def test_a_completer_keeps_its_rows_for_entities_and_categories():
    rows = [list("ab"), list("bc"), list("cd"), list("xd"), list("dc")]
    links = lp.LinkSet(rows, context=pd.DataFrame({"customer": ["ada", "bo", "bo", "cy", "bo"]}))
    model = CustomerBias(FROZEN_TRAINER).fit(links[:3])
    expected = model.complete(["a"], context={"customer": "ada"})
    model.fit(links[::-1], warm_start=True)
    pd.testing.assert_frame_equal(model.complete(["a"], context={"customer": "ada"}, exclude=["x"]), expected)


def test_a_warm_start_keeps_the_accuracy_in_a_fifth_of_the_steps():
    links = simulate.teams(600, 80)
    model = BagOfMembers().fit(links[:540])
    full_details = model.details()
    for _ in range(2):
        details = model.fit(links, warm_start=True).details()
        assert details["steps"] == pytest.approx(full_details["steps"] / 5, abs=1)
        assert details["validation_mrr"] > 0.85 * full_details["validation_mrr"]

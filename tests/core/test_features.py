import pytest
import torch

import linkprob as lp
from linkprob.core.features import FeatureExtractor, extract_features, stack_features


class PowerFeatures(FeatureExtractor):
    def forward(self, inputs):
        return {"power.square": inputs**2, "power.is_odd": inputs % 2 == 1}


def test_names_select_and_order_the_columns():
    features = extract_features([PowerFeatures()], torch.tensor([2, 3]))
    assert stack_features(features, ["power.is_odd", "power.square"]).tolist() == [[0, 4], [1, 9]]
    assert stack_features(features, ["power.square"]).tolist() == [[4], [9]]


def test_missing_feature_is_named():
    with pytest.raises(lp.LinkprobError, match=r"power\.cube"):
        stack_features({}, ["power.cube"])


def test_duplicate_name_is_refused():
    with pytest.raises(ValueError, match="repeats the feature names"):
        extract_features([PowerFeatures(), PowerFeatures()], torch.tensor([1]))

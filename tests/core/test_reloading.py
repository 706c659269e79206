import pytest
import torch
from custom_models import DegreeSum

import linkprob as lp


class LayerMadeInFit(DegreeSum):
    def _fit(self, network, progress):
        self.embedding = torch.nn.Embedding(len(network.nodes), 1, device=self.device)

    def forward(self, pairs):
        return self.embedding(pairs).sum((0, 2))


class UndeclaredTensor(DegreeSum):
    offset = 0.0

    def _fit(self, network, progress):
        super()._fit(network, progress)
        self.offset = self.tensor(network.edge_count)

    def forward(self, pairs):
        return super().forward(pairs) + self.offset


def define_local_model():
    class Local(DegreeSum):
        pass

    return Local()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LayerMadeInFit(), r"embedding\.weight.*build_modules"),
        (UndeclaredTensor(), "outside its settings and state_dict"),
        (DegreeSum(power=torch.tensor(1.0), device="cpu"), "must be JSON data"),
        (define_local_model(), "not at the top level"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_model_that_would_not_load_is_refused(model, message, network, tmp_path):
    with pytest.raises(lp.LinkprobError, match=f"would not load again.*{message}"):
        model.fit(network).save(tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())

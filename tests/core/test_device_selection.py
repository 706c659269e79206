import pytest
import torch
from custom_models import DegreeSum

import linkprob as lp
from linkprob import registry
from linkprob.core import model as model_module
from linkprob.ops.device import resolve_device


@pytest.fixture
def gpu_requests(monkeypatch):
    """Records each time that a model asks for a GPU if there is one. The CPU stands in for it."""
    requests = []

    def record_request(device):
        if device == "auto":
            requests.append(device)
            return torch.device("cpu")
        return resolve_device(device)

    monkeypatch.setattr(model_module, "resolve_device", record_request)
    return requests


@pytest.mark.parametrize("name", ["cgraph", "logistic", "jaccard"])
def test_small_data_never_starts_a_gpu(name, links, network, gpu_requests, tmp_path):
    model = lp.create(name)
    model.fit(links if model.task == "completion" else network).save(tmp_path / "model.safetensors")
    assert lp.load(tmp_path / "model.safetensors").device_setting == "auto"
    assert not gpu_requests


def test_each_fit_of_large_data_selects_the_device_once(links, gpu_requests, monkeypatch):
    model = lp.create("ease")  # its tuning fits clones
    monkeypatch.setattr(type(model), "_min_gpu_size", len(links.members) // 2)
    model.fit(links[:10])
    assert not gpu_requests
    model.fit(links)
    model.clone().fit(links)
    assert len(gpu_requests) == 2


def test_a_moved_model_keeps_its_device(links, gpu_requests, monkeypatch):
    model = lp.create("cgraph").cpu()
    monkeypatch.setattr(type(model), "_min_gpu_size", 0)
    assert model.fit(links).clone().device_setting == "cpu"
    assert not gpu_requests


def test_a_large_file_and_a_custom_model_take_a_gpu(links, gpu_requests, monkeypatch, tmp_path):
    lp.create("cgraph").fit(links).save(tmp_path / "model.safetensors")
    monkeypatch.setattr(registry, "MIN_GPU_FILE_BYTES", 100)
    lp.load(tmp_path / "model.safetensors")
    DegreeSum(device="auto")
    assert len(gpu_requests) == 2


@pytest.mark.gpu
def test_large_data_is_fitted_on_the_gpu(links, monkeypatch):
    model = lp.create("ease")
    monkeypatch.setattr(type(model), "_min_gpu_size", len(links.members))
    assert model.fit(links).score([links[0]]).is_cuda
    assert not model.fit(links[:50]).score([links[0]]).is_cuda

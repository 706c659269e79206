import os
import shlex
from pathlib import Path

import pytest
import torch

from linkprob.cli import main
from linkprob.data import simulate

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a core
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_addoption(parser):
    parser.addoption("--data", help="the directory of public data that realdata tests read")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "realdata" in item.keywords and not config.getoption("--data"):
            item.add_marker(pytest.mark.skip(reason="needs --data"))
        if "gpu" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


@pytest.fixture(scope="session")
def data_directory(request):
    return Path(request.config.getoption("--data")).resolve()


@pytest.fixture(scope="session")
def links():
    return simulate.teams(links=150, entities=45)


@pytest.fixture(scope="session")
def network():
    return simulate.latent_clusters(30).network


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process and in an empty directory, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        capsys.readouterr()
        main([*shlex.split(line), *more])
        return "".join(capsys.readouterr())

    return run

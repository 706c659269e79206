"""Checks for models of either task."""

import copy
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.registry import load
from linkprob.testing.subject import LINKS, NETWORK, Subject, require

GPU_TOLERANCE = 1e-3  # a GPU adds in any order
BATCH_TOLERANCE = 5e-3  # a matrix product's rounding depends on its shape
THREAD_COUNT = 4


def _require_same_scores(subject: Subject, scores: Tensor) -> None:
    tolerance = GPU_TOLERANCE if subject.prototype.device.type == "cuda" else 0.0
    torch.testing.assert_close(scores, subject.scores, atol=tolerance, rtol=tolerance)


def check_queries_are_deterministic(subject: Subject) -> None:
    """A query gives the same scores each time, even after `train()`."""
    model = copy.deepcopy(subject.model)
    _require_same_scores(subject, subject.compute_scores(model))
    _require_same_scores(subject, subject.compute_scores(model.train()))


def check_scores_ignore_the_batch(subject: Subject) -> None:
    """A query's scores do not depend on the other queries in its batch."""
    indices = range(0, len(subject.queries), len(subject.queries) // 10)
    single_scores = torch.cat([subject.model.score([subject.queries[index]]) for index in indices]).cpu()
    torch.testing.assert_close(single_scores, subject.scores[list(indices)], atol=BATCH_TOLERANCE, rtol=1e-4)


def check_seed_determines_the_fit(subject: Subject) -> None:
    """Two fits with one seed agree, and leave torch's global generator as it was."""
    require(subject.model.is_fitted, "a fitted model")
    with torch.random.fork_rng(devices=[]):
        state = torch.default_generator.manual_seed(12345).get_state()
        scores = subject.compute_scores(subject.fit())
        require(torch.equal(torch.get_rng_state(), state), "the global generator's state to be unchanged")
    _require_same_scores(subject, scores)


def check_refit_starts_from_scratch(subject: Subject) -> None:
    """Nothing of an earlier fit affects the next."""
    model = subject.fit(subject.smaller_data)
    require(len(model.missing_links(1) if model.task == "prediction" else model.complete([], 1)) == 1, "one answer")
    _require_same_scores(subject, subject.compute_scores(model.fit(subject.prepare_data(subject.data))))


def check_state_dict_is_complete(subject: Subject) -> None:
    """The settings and the state_dict determine the scores."""
    model = subject.prototype.clone()
    model.to(model.device).load_state_dict(subject.model.state_dict())
    _require_same_scores(subject, subject.compute_scores(model))


def check_warm_start(subject: Subject) -> None:
    """A warm start takes grown data with a new name, and leaves the earlier fit as it was."""
    if subject.model.task == "completion":
        times = None if LINKS.times is None else [*LINKS.times, LINKS.times[-1]]
        grown_data: LinkSet | Network = LinkSet([*LINKS, ["new", LINKS.entities[0]]], times)
    else:
        grown_data = Network([("new", NETWORK.nodes[0]), *NETWORK.edges], ["new", *NETWORK.nodes])
    model = subject.prototype.clone().fit(subject.prepare_data(grown_data), warm_start=subject.model)
    require(set(model.vocabulary.names) == {"new", *subject.model.vocabulary.names}, "all names of the grown data")
    table = model.complete(["new"], 5) if model.task == "completion" else model.missing_links(5, "new")
    require(len(table) == 5, "five answers for the new name")
    _require_same_scores(subject, subject.compute_scores(subject.model))


def _save_and_load(subject: Subject) -> Any:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.safetensors")
        subject.model.save(path)
        return load(path, device=subject.model.device)


def check_concurrent_queries(subject: Subject) -> None:
    """A freshly loaded model gives several threads at once the answers that it gives one."""
    loaded = _save_and_load(subject)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        tables = [executor.submit(subject.compute_top_table, loaded) for _ in range(THREAD_COUNT // 2)]
        scores = [executor.submit(subject.compute_scores, loaded) for _ in range(THREAD_COUNT // 2)]
    expected_table = subject.compute_top_table(subject.model)
    for table, thread_scores in zip(tables, scores, strict=True):
        pd.testing.assert_series_equal(table.result().score, expected_table.score, atol=GPU_TOLERANCE)
        _require_same_scores(subject, thread_scores.result())


def check_file_round_trip(subject: Subject) -> None:
    """A saved model loads with the same settings, details and answers."""
    loaded = _save_and_load(subject)
    _require_same_scores(subject, subject.compute_scores(loaded))
    require(loaded.settings == subject.model.settings, "the same settings")
    require(loaded.details() == subject.model.details(), "the same details")
    if loaded.device.type == "cpu":
        require(subject.compute_top_table(loaded).equals(subject.compute_top_table(subject.model)), "the same top list")


def check_tensors_follow_the_device(subject: Subject) -> None:
    """No tensor is created on torch's default device. One that is would fail on a GPU; pass `device=self.device`."""
    require(subject.model.is_fitted, "a fitted model")
    with torch.device("meta"):
        model = subject.fit()
        scores = subject.compute_scores(model)
        table = subject.compute_top_table(model)
    _require_same_scores(subject, scores)
    require(len(table) == len(subject.compute_top_table(subject.model)), "a top list of the same length")
    devices = {tensor.device.type for tensor in model.state_dict().values()}
    require(devices == {model.device.type}, f"all of the state on {model.device}; got {devices}")


MODEL_CHECKS = [
    check_queries_are_deterministic,
    check_scores_ignore_the_batch,
    check_seed_determines_the_fit,
    check_refit_starts_from_scratch,
    check_warm_start,
    check_state_dict_is_complete,
    check_file_round_trip,
    check_concurrent_queries,
    check_tensors_follow_the_device,
]

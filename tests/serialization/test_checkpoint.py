import pytest
import torch

import linkprob as lp
from linkprob.data import simulate
from linkprob.serialization import checkpoint


@pytest.fixture(autouse=True)
def save_at_every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)


def interrupt_fit(model, data, directory, should_interrupt):
    """Returns the events up to the interruption."""
    events = []

    def record_event(event):
        events.append(event)
        if should_interrupt(event):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(data, record_event, directory)
    return events


def resume_fit(model, data, directory, stage, stop_step):
    """Interrupts a fit, resumes it, and asserts that it skipped the finished steps."""
    first_events = interrupt_fit(model, data, directory, lambda event: stage in event.stage and event.step >= stop_step)
    assert not model.is_fitted
    second_events = []
    model.fit(data, second_events.append, directory)
    finished_steps = [event.step for event in first_events if stage in event.stage]
    assert len(finished_steps) > 1
    assert all(event.step > finished_steps[0] for event in second_events if stage in event.stage)
    assert not list(directory.iterdir())


@pytest.mark.parametrize(
    ("name", "settings", "node_count", "stage", "stop_step"),
    [
        ("lpcm", {"starts": 1, "max_clusters": 3, "max_steps": 100}, 30, "lpcm", 80),
        ("lpcm", {"dim": 2, "starts": 1, "clusters": 2, "degree_effects": True}, 150, "lpcm", 80),  # samples non-links
        ("stack", {"folds": 1, "max_steps": 20}, 30, "lpcm", 40),
        ("stack", {"folds": 1, "hidden_size": 8, "batch_size": 32}, 30, "ranker", 100),
    ],
)
def test_resumed_predictor_equals_an_uninterrupted_one(name, settings, node_count, stage, stop_step, tmp_path):
    network = simulate.latent_clusters(node_count).network
    model = lp.create(name, **settings, device="cpu")
    resume_fit(model, network, tmp_path, stage, stop_step)
    torch.testing.assert_close(model.state_dict(), model.clone().fit(network).state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "settings", "sizes", "stage", "stop_step"),
    [
        ("logistic", {"C": 1, "device": "cpu"}, (20_000, 2000), "logistic", 1500),  # a GPU fits this in one block
        ("hybrid", {"queries": 2000, "epochs": 1, "min_steps": 20, "member_count": 1}, (200, 60), "fold", 3),
        ("hybrid", {"queries": 200, "shortlist_size": 8}, (200, 60), "ranker", 100),
    ],
)
def test_completer_resumes(name, settings, sizes, stage, stop_step, tmp_path):
    links = simulate.teams(*sizes)
    model = lp.create(name, **settings)
    resume_fit(model, links, tmp_path, stage, stop_step)
    queries = list(links)[:9]
    torch.testing.assert_close(model.score(queries), model.clone().fit(links).score(queries), atol=0.01, rtol=0.01)


def test_changed_code_does_not_resume(network, tmp_path, monkeypatch):
    model = lp.create("lpcm", dim=2, degree_effects=False, clusters=2, starts=1)
    first_events = interrupt_fit(model, network, tmp_path, lambda event: event.step >= 80)
    monkeypatch.setattr("linkprob.serialization.fingerprint._compute_library_fingerprint", lambda: "changed")
    second_events = []
    model.fit(network, second_events.append, tmp_path)
    assert second_events[0].step == first_events[0].step

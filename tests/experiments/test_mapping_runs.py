import torch
from lpcm_helpers import fit_lpcm

from linkprob.data import simulate
from linkprob.data.splits import split_hidden_pair_runs
from linkprob.experiments import mapping_runs
from linkprob.ops import device
from linkprob.prediction.svm import LPCMSVM

NETWORK = simulate.latent_clusters(30).network
SPLITS = split_hidden_pair_runs(NETWORK, 3, 10)


def test_no_start_of_a_run_sees_its_hidden_pairs(monkeypatch):
    results = []
    fit_batch = mapping_runs.fit_batch

    def record_result(*arguments):
        results.append(fit_batch(*arguments))
        return results[-1]

    monkeypatch.setattr(mapping_runs, "fit_batch", record_result)
    lpcm = fit_lpcm(NETWORK, clusters=2, starts=1, max_steps=20)
    mapping_runs.fit_runs(SPLITS, lpcm, lpcm.build_fit_config(NETWORK), 2, lpcm.create_generator())
    observations = results[0].observations
    for fit in range(6):
        observed_ids = NETWORK.space.encode(observations.pairs[fit][:, observations.weights[fit] > 0])
        assert len(observed_ids) == NETWORK.space.pair_count - 10
        assert not torch.isin(NETWORK.space.encode(SPLITS[fit // 2].pairs), observed_ids).any()


def test_every_method_scores_every_run_across_batches(monkeypatch):
    lpcm = fit_lpcm(NETWORK, clusters=2, starts=1, max_steps=20)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 4000)
    events = []
    svms = {"svm": LPCMSVM(C=1, width=5, device="cpu")}
    results = list(mapping_runs.score_runs(SPLITS, lpcm, svms, 1, events.append))
    assert [event.step for event in events] == [0, 2]
    assert sorted(method for method, _ in results) == [mapping_runs.OWN_PROBABILITY] * 3 + ["svm"] * 3
    assert {scores.shape for _, scores in results} == {(10,)}

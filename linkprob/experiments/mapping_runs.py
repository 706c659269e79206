"""Many runs of the LPCM and its SVMs on one network, each without a few pairs, fitted as batches."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.data.splits import PairSplit
from linkprob.ops.device import get_chunk_size
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.lpcm.fit import FitConfig, fit_batch
from linkprob.prediction.lpcm.observations import count_pairs_per_step
from linkprob.prediction.lpcm.posterior import Posterior
from linkprob.prediction.lpcm.predictive import average_log_odds
from linkprob.prediction.svm import LPCMSVM
from linkprob.prediction.svm.config import SVMConfig
from linkprob.prediction.svm.kernel_svm import KernelSVM
from linkprob.prediction.svm.mapping import compute_decisions
from linkprob.training.progress import ProgressCallback, ProgressEvent
lazy from linkprob.prediction.svm.solver import map_in_threads

OWN_PROBABILITY = "LPCM probability"
ELEMENTS_PER_PAIR = 4  # in a gradient step, for the size of a batch


class _SVMRun(NamedTuple):
    split: PairSplit
    posterior: Posterior
    training_features: Tensor
    training_labels: np.ndarray


def fit_runs(
    splits: Sequence[PairSplit], lpcm: LPCM, config: FitConfig, start_count: int, generator: torch.Generator
) -> tuple[Posterior, Tensor]:
    """Fit `start_count` starts to each split's training network, with the dimension and group count of `lpcm`.

    Returns:
        A posterior with each run's best start, and Tensor[run_count, pair_count] with the log-odds of each run's test
        pairs, averaged over its starts.
    """
    device = generator.device
    details = lpcm.details()
    networks = [split.train for split in splits for _ in range(start_count)]
    result = fit_batch(networks, details["dim"], [details["clusters"]] * len(networks), config, generator)
    pairs = torch.stack([split.pairs for split in splits]).to(device).repeat_interleave(start_count, 0)
    with torch.no_grad():
        log_odds = result.posterior.predict_log_odds(pairs, config.covariate_encoder.encode_batch(pairs))
    log_odds_by_start = log_odds.unflatten(0, (-1, start_count)).transpose(0, 1)
    first_starts = torch.arange(0, len(networks), start_count, device=device)
    best_starts = first_starts + result.elbo.view(-1, start_count).argmax(1)
    return result.posterior.select_fits(best_starts), average_log_odds(log_odds_by_start)


def _score_svm_run(config: SVMConfig, covariate_encoder: CovariateEncoder, run: _SVMRun) -> Tensor:
    svm = KernelSVM().fit(run.training_features, run.training_labels, config)
    pairs = run.split.pairs.to(run.training_features.device)
    symmetric = run.split.train.space.is_symmetric
    return compute_decisions(svm, run.posterior, pairs, covariate_encoder(pairs), symmetric=symmetric)


def score_runs(
    splits: Sequence[PairSplit], lpcm: LPCM, svms: Mapping[str, LPCMSVM], start_count: int, progress: ProgressCallback
) -> Iterator[tuple[str, Tensor]]:
    """Fit the LPCM and each SVM to every split. As in the paper, C and the width are selected in the first run.

    Args:
        lpcm: A fitted model, which gives the dimension, the group count and the seed.
        svms: Unfitted models by the names of their methods.

    Yields:
        A method's name and Tensor[pair_count] with its scores of one run's test pairs, where above 0 means a link.
        Each method's runs are in the order of `splits`.
    """
    fit_config = lpcm.build_fit_config(splits[0].train)
    generator = lpcm.create_generator()
    rng = np.random.default_rng(lpcm.seed)
    elements_per_run = ELEMENTS_PER_PAIR * start_count * count_pairs_per_step(splits[0].train)
    batch_size = max(get_chunk_size(lpcm.device) // elements_per_run, 1)
    svm_configs: dict[str, SVMConfig] = {}
    for first_run in range(0, len(splits), batch_size):
        progress(ProgressEvent("runs", first_run, len(splits)))
        batch = splits[first_run : first_run + batch_size]
        posterior, log_odds = fit_runs(batch, lpcm, fit_config, start_count, generator)
        for scores in log_odds:
            yield OWN_PROBABILITY, scores

        networks = [split.train for split in batch]
        run_posteriors = [posterior.select_fits(index) for index in range(len(batch))]
        for method, model in svms.items():
            samples = [model.sample_pairs(network, rng) for network in networks]
            labels = [sample.labels for sample in samples]
            features = model.compute_training_features(networks, samples, posterior, fit_config, generator)
            if method not in svm_configs:
                svm_configs[method] = model.select_config(features[0], labels[0])
            score_run = partial(_score_svm_run, svm_configs[method], fit_config.covariate_encoder)
            runs = [_SVMRun(*run) for run in zip(batch, run_posteriors, features, labels, strict=True)]
            for scores in map_in_threads(score_run, runs):
                yield method, scores

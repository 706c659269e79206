"""The experiment of Brew and Salter-Townshend: their Table 1, and their confusion tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from linkprob.data import published
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.readers.networks import read_network
from linkprob.data.simulate import Simulation, latent_clusters
from linkprob.data.splits import split_hidden_pair_runs, split_hidden_pairs
from linkprob.errors import LinkprobError
from linkprob.experiments.files import find_data_files
from linkprob.experiments.mapping_runs import score_runs
from linkprob.experiments.mapping_tables import RunRecords, build_mapping_part
from linkprob.experiments.part import Part, build_skipped_part
from linkprob.ops.device import resolve_device
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.svm import LPCMSVM
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.validation import MAX_SEED, validate_choice, validate_integer, validate_seed

SIMULATION_UNKNOWN_FRACTION = 0.1  # of the pairs, in every run of the paper
PUBLISHED_LOADERS: dict[str, Callable[[], LinkSet | Network]] = {
    "s50": partial(published.load, "s50"),
    "s50_undirected": partial(published.load, "s50", directed=False),
    "facebook_ego": partial(published.load, "facebook_ego"),
}


class Draw(NamedTuple):
    """One of the networks over which a data set's runs are spread."""

    network: Network
    simulation: Simulation | None = None


@dataclass(frozen=True)
class MappingProtocol:
    run_count: int
    hidden_pair_count: int
    start_count: int
    seed: int
    device: str | torch.device


def _wrap_seed(seed: int) -> int:
    return seed % (MAX_SEED + 1)


def _create_svms(protocol: MappingProtocol) -> dict[str, LPCMSVM]:
    create_svm = partial(LPCMSVM, seed=protocol.seed, device=protocol.device)
    create_paper_svm = partial(create_svm, self_links=True, cross_fit=0, class_weight=None, metric="accuracy")
    return {
        "linear SVM on P": create_paper_svm(kernel="linear", features="P"),
        "RBF SVM on P": create_paper_svm(kernel="rbf", features="P"),
        "RBF SVM on all features": create_paper_svm(kernel="rbf", features="all"),
        "lpcm_svm by default": create_svm(),
    }


def _simulate_draws(draw_count: int, seed: int) -> list[Draw]:
    draws = []
    for index in range(draw_count):
        simulation = latent_clusters(seed=_wrap_seed(seed * draw_count + index))
        (split,) = split_hidden_pairs(simulation.network, SIMULATION_UNKNOWN_FRACTION, seed)
        draws.append(Draw(split.train, simulation))
    return draws


def _load_draws(load_network: Callable[[], LinkSet | Network]) -> list[Draw]:
    network = load_network()
    assert isinstance(network, Network)
    return [Draw(network)]


def _evaluate_draws(
    name: str, draws: Sequence[Draw], protocol: MappingProtocol, progress: ProgressCallback
) -> RunRecords:
    def report_progress(event: ProgressEvent) -> None:
        progress(replace(event, stage=name))

    svms = _create_svms(protocol)
    records = RunRecords()
    for index, draw in enumerate(draws):
        run_count = len(range(index, protocol.run_count, len(draws)))
        split_seed = _wrap_seed(protocol.seed + index)
        splits = split_hidden_pair_runs(draw.network, run_count, protocol.hidden_pair_count, split_seed)
        lpcm = LPCM(
            dim="bic",
            degree_effects=False,
            starts=1,
            seed=protocol.seed,
            device=protocol.device,
            membership_covariates=[],
        ).fit(splits[0].train)
        records.selections.append("{clusters} groups in {dim} dimensions".format(**lpcm.details()))
        records.labels += [split.labels.numpy() for split in splits]
        records.predictions["always no link"] += [np.zeros(len(split.labels), dtype=bool) for split in splits]
        for method, scores in score_runs(splits, lpcm, svms, protocol.start_count, report_progress):
            records.predictions[method].append((scores > 0).cpu().numpy())
        if draw.simulation is not None:
            for split in splits:
                probabilities = draw.simulation.probabilities(split.pairs.numpy())
                records.predictions["true probabilities"].append(probabilities > 0.5)
    return records


def run(
    data: Sequence[str],
    folder: str | None,
    pattern: str,
    runs: int,
    pairs: int,
    draws: int,
    starts: int,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: ProgressCallback = ignore_progress,
) -> Iterator[Part]:
    """Yield a part for each named data set, and then for each of the user's networks.

    Args:
        data: Any of "simulation", "s50", "s50_undirected" and "facebook_ego".
        folder: A directory of more networks, or None.
        pattern: The glob pattern of their files.
        runs: The number of runs on each data set.
        pairs: The number of pairs that a run hides.
        draws: The number of simulated networks over which the simulation's runs are spread.
        starts: The number of starts of each run's LPCM.
    """
    protocol = MappingProtocol(
        run_count=validate_integer("experiment.runs", runs),
        hidden_pair_count=validate_integer("experiment.pairs", pairs),
        start_count=validate_integer("experiment.starts", starts),
        seed=validate_seed(seed),
        device=resolve_device(device),  # the runs form large batches, however small the network
    )
    draw_count = min(validate_integer("experiment.draws", draws), protocol.run_count)
    built_in_loaders = {"simulation": partial(_simulate_draws, draw_count, protocol.seed)}
    built_in_loaders |= {name: partial(_load_draws, load) for name, load in PUBLISHED_LOADERS.items()}
    loaders = {name: built_in_loaders[validate_choice("experiment.data", name, built_in_loaders)] for name in data}
    for name, path in find_data_files(folder, pattern, reserved_names=data).items():
        loaders[name] = partial(_load_draws, partial(read_network, path))

    for name, load_draws in loaders.items():
        try:
            yield build_mapping_part(name, _evaluate_draws(name, load_draws(), protocol, progress))
        except LinkprobError as error:
            yield build_skipped_part(name, error)

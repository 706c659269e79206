"""The comparison of Goldenberg, Kubica and Komarek (2003): a table and a figure for each data set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from linkprob.core.model import Model
from linkprob.data.readers.links import read_links
from linkprob.data.simulate import simlink
from linkprob.data.splits import LinkSplit, split_links_randomly
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.evaluation.runner import compare
from linkprob.experiments.files import find_data_files
from linkprob.experiments.part import Part, build_skipped_part
from linkprob.registry import create
from linkprob.reporting import figures, results
from linkprob.reporting.plot_style import render_png
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress

SIMLINK_NAME = "SimLink"


def simlink_split(seed: int = 0) -> LinkSplit:
    """Return SimLink with a query for each pair of each planted triple, whose answer is the third member."""
    links, triples = simlink(seed=seed)
    queries: list[tuple[Name, ...]] = []
    answers: list[Name] = []
    for triple in triples:
        for index, answer in enumerate(triple):
            queries.append(triple[:index] + triple[index + 1 :])
            answers.append(answer)
    return LinkSplit(links, queries, answers)


def _compare_models(
    name: str, models: Mapping[str, Model], splits: list[LinkSplit], progress: ProgressCallback
) -> Part:
    def report_progress(event: ProgressEvent) -> None:
        progress(replace(event, stage=f"{name}, {event.stage}"))

    outcomes = dict(compare(models, splits, report_progress))
    train = splits[0].train.sort_by_frequency()  # drops the entities that only the test links have
    title = f"{name}: {len(train.vocabulary):,} entities, {len(train):,} training links"
    section = results.comparison(outcomes, title)
    section.pictures[f"{name}_hit_curve"] = render_png(figures.hit_curves(outcomes, name))
    return Part(name, [section], results.build_comparison_table(outcomes))


def run(
    models: Sequence[str],
    folder: str | None,
    pattern: str,
    max_queries: int,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: ProgressCallback = ignore_progress,
) -> Iterator[Part]:
    """Yield a part for SimLink, and then for each of the user's link sets under a random split.

    Args:
        models: The registry names of the completion models.
        folder: A directory of link sets, or None.
        pattern: The glob pattern of their files.
        max_queries: The limit on the test queries of each file.
    """
    unfitted_models = {name: create(name, seed=seed, device=device) for name in models}
    paths = find_data_files(folder, pattern, reserved_names=[SIMLINK_NAME])
    yield _compare_models(SIMLINK_NAME, unfitted_models, [simlink_split(seed)], progress)
    for name, path in paths.items():
        try:
            splits = split_links_randomly(read_links(path), max_queries=max_queries, seed=seed)
            yield _compare_models(name, unfitted_models, splits, progress)
        except LinkprobError as error:
            yield build_skipped_part(name, error)

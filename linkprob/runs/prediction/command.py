"""Selecting the function of a query, and delivering its answer.

A function's keyword parameters are the settings that apply to its query. Any other setting is refused, so that none
can be ignored.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.registry import load
from linkprob.reporting.terminal import print_sections, sanitize_text
from linkprob.runs.config import ConfigSource, DataConfig, PredictConfig
from linkprob.runs.prediction import link_checks, link_sets, networks
from linkprob.runs.prediction.answer import Answer, print_answer
from linkprob.runs.prediction.job import PredictionJob
from linkprob.runs.saved_run import SavedRun
lazy from linkprob.runs.prediction.output import PredictionOutput

type QueryFunction = Callable[..., Answer]

# For each task, the functions by the setting that selects them. The first also serves a command without any.
QUERY_FUNCTIONS: Mapping[str, Mapping[str, QueryFunction]] = {
    "completion": {
        "given": link_sets.complete_link,
        "queries": link_sets.complete_file,
        "score_links": link_checks.score_file,
        "surprising": link_checks.list_surprising_links,
    },
    "prediction": {
        "node": networks.list_missing_links,
        "nodes": networks.list_neighbors,
        "pair": networks.score_pair,
        "pairs": networks.score_file,
        "neighbors": networks.position_new_node,
        "surprising": networks.list_surprising_edges,
    },
}
COMMAND_SETTINGS = ("run", "output", "overwrite", "device", "imports", "extra")
CONFLICTING_SETTINGS = (("coverage", "k"), ("coverage", "missing"), ("explain", "missing"))


def _list_given_settings(config: PredictConfig, source: ConfigSource) -> list[str]:
    """Return the settings of the query that differ from their defaults, or that were typed with a value."""
    typed_names = [
        setting.name for setting in config.list_settings() if setting.key in source.given_keys and setting.value
    ]
    defaults = PredictConfig()
    names = [item.name for item in fields(config) if item.name not in COMMAND_SETTINGS]
    return [name for name in names if name in typed_names or getattr(config, name) != getattr(defaults, name)]


def _list_parameters(function: QueryFunction) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


def _format_settings(names: Sequence[str]) -> str:
    return ", ".join(map(format_setting, names))


def select_query_function(task: str, given_names: Sequence[str]) -> QueryFunction:
    """Return the function that answers a command with the settings `given_names`, all of which it uses."""
    functions = QUERY_FUNCTIONS[task]
    queries = [name for name in given_names if any(name in table for table in QUERY_FUNCTIONS.values())]
    lacks_query = task == "completion" and not queries and "context" not in given_names
    if lacks_query or len(queries) > 1 or not functions.keys() >= set(queries):
        raise LinkprobError(f"This is a {task} model. Query it with one of {_format_settings(list(functions))}.")
    query = queries[0] if queries else next(iter(functions))
    parameters = _list_parameters(functions[query])
    for name in given_names:
        if name != query and name not in parameters:
            options = _format_settings([option for option in parameters if option != query])
            raise LinkprobError(
                f"{format_setting(name)} does not apply to this query of a {task} model. It takes {options}."
            )
    for name, other_name in CONFLICTING_SETTINGS:
        if name in given_names and other_name in given_names:
            raise LinkprobError(f"Give {format_setting(name)} or {format_setting(other_name)}, not both.")
    return functions[query]


def compute_answer(model: Completer | Predictor, run: SavedRun, config: PredictConfig, source: ConfigSource) -> Answer:
    """Answer the one query of `config`."""
    function = select_query_function(model.task, _list_given_settings(config, source))
    settings: dict[str, Any] = {name: getattr(config, name) for name in _list_parameters(function)}
    return function(PredictionJob(model, run), **settings)


def _import_modules(module_names: str | Sequence[str]) -> None:
    for module_name in module_names if isinstance(module_names, list | tuple) else [module_names]:
        try:
            import_module(str(module_name))
        except (ImportError, ValueError) as error:
            raise LinkprobError(f"Cannot import {module_name}: {error}.") from error


def _write_answer(answer: Answer, output: PredictionOutput) -> None:
    row_count = 0

    def count_rows() -> Iterator[pd.DataFrame]:
        nonlocal row_count
        for table in answer.tables:
            row_count += len(table)
            yield table

    if backup_path := output.write(count_rows()):
        print(sanitize_text(f"Kept the earlier {output.path} as {backup_path}."))
    print(sanitize_text(f"Wrote {row_count:,} rows to {output.path}."))


def run_prediction(config: PredictConfig, source: ConfigSource) -> None:
    """Load the model of `config.run`, and print its answer or write it to `config.output`."""
    if config.run is None:
        raise LinkprobError(f"Name the saved run with {format_setting('run', 'DIRECTORY')}.")
    if config.extra:
        raise LinkprobError(f"There is no setting {next(iter(config.extra))}. See linkprob predict --help.")
    run = SavedRun(config.run)
    output = None
    if config.output:
        data_paths = DataConfig.from_dict(run.read_data_settings()).list_input_paths()
        input_paths = [run.model_path, *config.list_input_paths(), *data_paths, *source.paths]
        output = PredictionOutput(config.output, config.overwrite, input_paths)
    elif config.overwrite:
        raise LinkprobError(f"{format_setting('overwrite', True)} needs {format_setting('output', 'FILE')}.")

    _import_modules(config.imports)
    answer = compute_answer(load(run.model_path, config.device), run, config, source)
    if output is None:
        print_answer(answer)
    else:
        _write_answer(answer, output)
    print_sections(answer.notes)

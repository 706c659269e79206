"""A comparison: several models on the same splits."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from linkprob.core.model import Model
from linkprob.core.section import Section
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.runner import Failure, compare, select_evaluations
from linkprob.evaluation.tasks import TASKS, Task, get_data_task, get_task
from linkprob.registry import build_model, get_model_config, list_model_names
from linkprob.reporting import results
from linkprob.reporting.model_sections import build_data_section
from linkprob.reporting.tables import escape_markdown, to_markdown, write_csv
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.reporting.terminal import display_progress, print_sections
from linkprob.runs.config import CompareConfig, ConfigSource
from linkprob.runs.directory import RunDirectory, lock_run_directory, slugify
from linkprob.runs.inputs import NamedData, create_splits, load_data
from linkprob.runs.outputs import build_files_section, compute_run_identity, write_report
from linkprob.runs.trainer_settings import takes_trainer
from linkprob.serialization.atomic import write_text
from linkprob.validation import validate_choice

type ModelConfigLoader = Callable[[str], Mapping[str, Any]]

CSV_FILE = "comparison.csv"
MARKDOWN_FILE = "comparison.md"


def _build_models(
    config: CompareConfig, names: Sequence[str], load_model_config: ModelConfigLoader
) -> dict[str, Model]:
    for name in config.settings:
        validate_choice("A name under settings", name, names)
    models: dict[str, Model] = {}
    is_trainer_used = False
    for name in map(str, names):
        overrides = {"seed": config.seed, "device": config.device, **config.settings.get(name, {})}
        model_config = load_model_config(name)
        if takes_trainer(model_config):
            model_config = config.trainer.apply_to(model_config)
            is_trainer_used = True
        models[name] = build_model(model_config, **overrides)
    if not is_trainer_used:
        config.trainer.require_unset("none of these models")
    return models


def _infer_task(config: CompareConfig, models: Mapping[str, Model]) -> Task | None:
    """Return the task of the settings or of the models, or None if it is left to the data."""
    if validate_choice("task", config.task, ["auto", *TASKS]) != "auto":
        task = get_task(config.task)
    elif models:
        task = get_task(next(iter(models.values())).task)
    else:
        return None
    for name, model in models.items():
        if model.task != task.name:
            raise LinkprobError(f"{name} is a {model.task} model, and the task is {task.name}.")
    return task


def _load_inputs(
    config: CompareConfig, source: ConfigSource, load_model_config: ModelConfigLoader
) -> tuple[dict[str, Model], NamedData]:
    if config.models == "all":
        named_data = load_data(config.data, _infer_task(config, {}), source)
        names = list_model_names(get_data_task(named_data.data).name)
        return _build_models(config, names, load_model_config), named_data
    names = [config.models] if isinstance(config.models, str) else list(config.models)
    models = _build_models(config, names, load_model_config)
    return models, load_data(config.data, _infer_task(config, models), source)


def _write_outcome(
    directory: RunDirectory, name: str, outcome: Evaluation | Failure, hyperparameters: Mapping[str, object]
) -> None:
    if isinstance(outcome, Failure):
        write_text(directory.get_file_path(f"{slugify(name)}.error.log"), outcome.traceback)
        return
    with TensorBoardWriter(directory.get_subdirectory_path(slugify(name))) as writer:
        writer.add_settings({"model": name, **hyperparameters})
        writer.add_test(outcome)


def _write_tables(directory: RunDirectory, outcomes: Mapping[str, Evaluation | Failure], section: Section) -> None:
    write_csv(results.build_comparison_table(outcomes), directory.get_file_path(CSV_FILE))
    markdown_table = "" if section.table is None else to_markdown(section.table)
    lines = [markdown_table, *map(escape_markdown, section.lines), ""]
    write_text(directory.get_file_path(MARKDOWN_FILE), "\n".join(lines))


def run_comparison(
    config: CompareConfig, source: ConfigSource, load_model_config: ModelConfigLoader = get_model_config
) -> None:
    """Test the models of `config`, print the table, and write a run directory.

    Args:
        load_model_config: Returns the default settings of a model by name, with its class under `_target_`.
    """
    models, named_data = _load_inputs(config, source, load_model_config)
    data_section = build_data_section(named_data.data, named_data.name)
    print_sections([data_section])
    splits, protocol = create_splits(config, named_data.data)
    if not splits:
        raise LinkprobError(f"A comparison needs held-out data, so {format_setting('protocol')} cannot be none.")
    labels = {"data": named_data.name, "protocol": protocol}
    model_identities = [model.compute_identity() for model in models.values()]

    with lock_run_directory(
        config,
        default_name=f"compare-{named_data.stem}",
        identity=compute_run_identity(config, model_identities, named_data.data, splits),
        reserved_names=[CSV_FILE, MARKDOWN_FILE],
        input_paths=source.paths,
    ) as directory:
        outcomes: dict[str, Evaluation | Failure] = {}
        with display_progress("comparing") as progress:
            for name, outcome in compare(models, splits, progress):
                outcomes[name] = outcome
                table_section = results.comparison(outcomes, f"Held-out metrics (protocol={protocol})")
                _write_outcome(directory, name, outcome, {**labels, "seed": config.seed})
                _write_tables(directory, outcomes, table_section)
                directory.save_partial_results()
        print_sections([table_section])
        evaluations = select_evaluations(outcomes)
        if not evaluations:
            raise LinkprobError("Every model failed.")
        sections = [data_section, table_section, results.build_curves_section(evaluations)]
        write_report(directory, f"Models compared on {named_data.name}", sections)
        directory.finish({**labels, "models": {name: evaluation.to_json() for name, evaluation in evaluations.items()}})
    print_sections([build_files_section(directory)])

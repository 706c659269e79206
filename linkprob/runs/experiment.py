"""An experiment: the whole protocol of a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from linkprob.core.section import Section
from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.device import resolve_device
from linkprob.reporting.tables import escape_markdown, to_markdown, write_csv
from linkprob.reporting.terminal import display_progress, print_sections
from linkprob.runs.config import ConfigSource, RunConfig, TrainConfig
from linkprob.runs.directory import lock_run_directory, slugify
from linkprob.runs.inputs import import_function
from linkprob.runs.outputs import build_files_section, compute_run_identity, write_report
from linkprob.runs.ownership import compute_checksum
from linkprob.serialization.atomic import write_text
from linkprob.serialization.fingerprint import compute_code_fingerprint
from linkprob.validation import call_with_settings

TABLES_FILE = "tables.md"


def _list_data_paths(settings: Mapping[str, Any]) -> list[Path]:
    if settings.get("folder") is None:
        return []
    paths = Path(settings["folder"]).expanduser().glob(settings.get("pattern") or "*")
    return sorted(path for path in paths if path.is_file())


def _format_tables(sections: Sequence[Section]) -> str:
    return "\n".join(
        f"## {escape_markdown(section.title)}\n\n{to_markdown(section.table)}"
        for section in sections
        if section.table is not None
    )


def run_experiment(config: RunConfig, source: ConfigSource) -> None:
    """Run the experiment of `config.extra["experiment"]`, and print and save each data set's results as they come."""
    if config.data.path is not None or config.data.extra.get("_target_"):
        raise LinkprobError(
            f"An experiment has its own data. Add yours with {format_setting('experiment.folder', 'DIRECTORY')}."
        )
    if isinstance(config, TrainConfig) and config.warm_start is not None:
        raise LinkprobError(f"{format_setting('warm_start')} cannot apply: an experiment fits its own models.")
    config.trainer.require_unset("no model of an experiment")
    name = source.choices.get("experiment", "experiment")
    settings = {**config.extra["experiment"], "seed": config.seed, "device": resolve_device(config.device)}
    run_parts = import_function(settings.pop("_target_"))
    data_paths = _list_data_paths(settings)
    identity = compute_run_identity(
        config, compute_code_fingerprint(type(config)), settings["device"].type, list(map(compute_checksum, data_paths))
    )

    sections: list[Section] = []
    metrics = {}
    with lock_run_directory(
        config,
        default_name=name,
        identity=identity,
        reserved_names=[TABLES_FILE],
        input_paths=[*source.paths, *data_paths],
    ) as directory:
        with display_progress(name) as progress:
            settings["progress"] = progress
            parts = call_with_settings(run_parts, settings, format_setting("experiment", name), group="experiment")
            for part_name, part_sections, table in parts:
                print_sections(part_sections)
                sections += part_sections
                metrics[part_name] = table.astype(object).where(table.notna(), None).to_dict("records")
                write_csv(table, directory.get_file_path(f"{slugify(part_name)}.csv"))
                write_text(directory.get_file_path(TABLES_FILE), _format_tables(sections))
                directory.save_partial_results()
        write_report(directory, name.replace("_", " ").capitalize(), sections)
        directory.finish(metrics)
    print_sections([build_files_section(directory)])

"""Composing a command's config with Hydra, and running the command."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.plugins.launcher import Launcher
from hydra.types import RunMode
from omegaconf import DictConfig

from linkprob.cli.arguments import build_overrides, parse_arguments, quote_text, strip_quotes
from linkprob.cli.commands import TRAIN, Command, format_override
from linkprob.cli.hydra_compat import skip_mode_lookup, use_arguments, wrap_launchers
from linkprob.cli.hydra_config import get_config_source, load_model_config, register_defaults, resolve_settings
from linkprob.cli.hydra_errors import translate_hydra_errors
from linkprob.errors import LinkprobError, use_setting_formatter
from linkprob.registry import CONFIG_DIRECTORY
from linkprob.runs.config import CompareConfig, PredictConfig, RunConfig, TrainConfig
lazy from linkprob.cli.sweep import RecordingLauncher, report_sweep, run_sweep_job
lazy from linkprob.runs.comparison import run_comparison
lazy from linkprob.runs.directory import DEFAULT_PARENT_DIRECTORY
lazy from linkprob.runs.experiment import run_experiment
lazy from linkprob.runs.prediction.command import run_prediction
lazy from linkprob.runs.sweep import Sweep, compute_short_hash
lazy from linkprob.runs.training_job import TrainingJob

HYDRA_VERSION_BASE = "1.3"
SWEEP_FLAGS = {"-m", "--multirun"}
INSPECTION_FLAGS = {"-c", "--cfg", "-i", "--info"}
CONFIG_FLAGS = ("-c", "--config")  # the prefixes of those that name the user's own config files
SWEEP_HASH_LENGTH = 6


def _run_job(command: Command, settings: DictConfig) -> None:
    # A launcher may call this in another process, so the import path and the formatter are set here.
    if str(Path.cwd()) not in sys.path:  # for the user's model modules; last, so that none shadows a library
        sys.path.append(str(Path.cwd()))
    with use_setting_formatter(format_override):
        if HydraConfig.get().mode is RunMode.MULTIRUN:
            run_sweep_job(settings)
            return
        config = command.create_default_config().from_dict(resolve_settings(settings))
        source = get_config_source()
        if isinstance(config, RunConfig) and config.extra.get("experiment"):
            run_experiment(config, source)
        elif isinstance(config, TrainConfig):
            TrainingJob.from_config(config, source).run()
        elif isinstance(config, CompareConfig):
            run_comparison(config, source, load_model_config)
        elif isinstance(config, PredictConfig):
            run_prediction(config, source)


def _run_hydra(command: Command, arguments: Sequence[str], settings: Mapping[str, str]) -> None:
    def run_task(job_settings: DictConfig) -> None:
        _run_job(command, job_settings)

    register_defaults(command)
    may_set_mode = "hydra.mode" in " ".join(arguments) or any(
        argument.startswith(CONFIG_FLAGS) for argument in arguments
    )
    with (
        translate_hydra_errors(command, settings),
        use_arguments([f"linkprob {command.name}", *arguments]),
        nullcontext() if may_set_mode else skip_mode_lookup(),
    ):
        hydra.main(str(CONFIG_DIRECTORY), command.name, HYDRA_VERSION_BASE)(run_task)()


def _get_sweep_directory(overrides: Sequence[str], settings: Mapping[str, str]) -> Path:
    """The same command gets the same default directory, and so finds its finished jobs."""
    if settings.get("output_dir"):
        return Path(strip_quotes(settings["output_dir"])).expanduser()
    job_overrides = sorted(item for item in overrides if not item.startswith(("hydra", "overwrite", "device")))
    return DEFAULT_PARENT_DIRECTORY / f"sweep-{compute_short_hash(job_overrides, SWEEP_HASH_LENGTH)}"


def _run_training_command(overrides: list[str], flags: Sequence[str], settings: Mapping[str, str]) -> None:
    """Run one job or a sweep. A config file can ask for a sweep too, so this prepares for one either way."""
    sweep = Sweep.create(_get_sweep_directory(overrides, settings))
    overrides = [*overrides, f"hydra.sweep.dir={quote_text(str(sweep.launch_directory.absolute()))}"]
    if settings.get("hydra/sweeper") == "optuna":
        overrides.insert(0, "hydra.sweeper.direction=maximize")

    def wrap_launcher(launcher: Launcher) -> Launcher:
        return RecordingLauncher(launcher, sweep)

    with wrap_launchers(wrap_launcher):
        _run_hydra(TRAIN, [*overrides, *flags], settings)
    if sweep.read_records():
        report_sweep(sweep, [flag for flag in flags if flag not in SWEEP_FLAGS])


def launch_command(command: Command, arguments: Sequence[str]) -> None:
    """Run `command` with Hydra's flags and the NAME=VALUE settings in `arguments`."""
    flags, setting_items = parse_arguments(arguments)
    settings = dict(setting_items)
    is_sweep = not SWEEP_FLAGS.isdisjoint(flags) or settings.get("hydra.mode") == "MULTIRUN"
    if is_sweep and command != TRAIN:
        raise LinkprobError("Only train can sweep.")
    if is_sweep and not INSPECTION_FLAGS.isdisjoint(flags):
        raise LinkprobError("--cfg and --info describe one run. Omit -m, and give each setting one value.")
    overrides = build_overrides(command, setting_items, is_sweep)
    if command == TRAIN:
        _run_training_command(overrides, flags, settings)
    else:
        _run_hydra(command, [*overrides, *flags], settings)

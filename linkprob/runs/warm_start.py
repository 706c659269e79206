"""The earlier run of a warm start, and the settings that a run inherits from it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from linkprob.completion.base import Completer
from linkprob.core.model import Model
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.registry import get_model_config, import_model_class, list_config_options, load
from linkprob.runs.config import ConfigSource, TrainConfig
from linkprob.runs.ownership import compute_checksum
from linkprob.runs.saved_run import SavedRun
from linkprob.validation import PathLike


def get_model_settings(model: Model) -> dict[str, Any]:
    """Return the `model` group of a config that builds `model`."""
    settings = {key: value for key, value in model.settings.items() if key != "seed"}
    return {"_target_": f"{type(model).__module__}.{type(model).__qualname__}", **settings}


class PreviousRun(SavedRun):
    """A saved run, read into memory, so that the new run may replace it.

    Attributes:
        model: Its fitted model.
        checksum: That of the model file.
    """

    def __init__(self, path: PathLike, device: str) -> None:
        super().__init__(path)
        self.model = load(self.model_path, device)
        self.checksum = compute_checksum(self.model_path)

    def validate_model(self, model: Completer | Predictor) -> None:
        """Refuse a `model` that cannot start from this run's."""
        setting = format_setting("warm_start", str(self.path))
        if type(model) is not type(self.model):
            raise LinkprobError(f"{setting} holds the model {type(self.model).__name__}; got {type(model).__name__}.")
        for name, value in self.model.settings.items():
            if model.settings[name] != value:
                raise LinkprobError(
                    f"{format_setting(f'model.{name}', model.settings[name])} cannot apply: {setting} was fitted with "
                    f"{format_setting(f'model.{name}', value)}. A change of settings needs a full fit."
                )


def _select_given_model_settings(config: TrainConfig, source: ConfigSource) -> Mapping[str, Any]:
    """Return the items of the `model` group that are not merely the defaults of a built-in choice."""
    choice = source.choices.get("model")
    defaults = get_model_config(choice) if choice in list_config_options("model") else {}
    given_names = {key.split(".")[1] for key in source.given_keys if key.startswith("model.")}
    if "model" in source.given_keys:
        given_names.add("_target_")
    settings = config.extra.get("model") or {}
    return {name: value for name, value in settings.items() if name in given_names or value != defaults.get(name, ...)}


def _inherit_data_settings(config: TrainConfig, source: ConfigSource, previous_run: SavedRun) -> TrainConfig:
    if config.data.extra.get("_target_"):
        return config
    settings = {
        key: value for key, value in previous_run.read_data_settings().items() if f"data.{key}" not in source.given_keys
    }
    data = config.data.from_dict(settings | config.data.get_given_values())
    if data.path is None:
        raise LinkprobError(
            f"{format_setting('warm_start')} needs all the data, old and new. "
            f"Name it with {format_setting('data.path', 'FILE')}."
        )
    return dataclasses.replace(config, data=data)


def load_previous_run(path: PathLike, config: TrainConfig, source: ConfigSource) -> tuple[PreviousRun, TrainConfig]:
    """Return the run at `path`, and `config` with that run's model, seed and data settings as its defaults."""
    model_settings = _select_given_model_settings(config, source)
    model_class = import_model_class(model_settings["_target_"]) if "_target_" in model_settings else None
    previous_run = PreviousRun(path, config.device)  # a user's class has been imported by now
    if model_class in (None, type(previous_run.model)):
        model_settings = {**get_model_settings(previous_run.model), **model_settings}
    is_seed_given = "seed" in source.given_keys or config.seed != TrainConfig.seed
    config = dataclasses.replace(
        config,
        seed=config.seed if is_seed_given else previous_run.model.seed,
        extra={**config.extra, "model": model_settings},
    )
    return previous_run, _inherit_data_settings(config, source, previous_run)

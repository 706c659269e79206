"""A finished run as an input: of `predict`, or of a training run's warm start."""

import dataclasses
from pathlib import Path
from typing import Any

import yaml

from linkprob.runs.config import DataConfig
from linkprob.runs.manifest import CONFIG_FILE, CONFIG_HEADER, MODEL_FILE
from linkprob.validation import PathLike


class SavedRun:
    """A run directory, or a model file alone."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.model_path = self.path / MODEL_FILE if self.path.is_dir() else self.path

    def read_data_settings(self) -> dict[str, Any]:
        """Return the `data` settings with which the run read its file, or none if it had no file.

        A `_target_` is never returned, so that another person's run cannot name code to run.
        """
        config_path = self.path / CONFIG_FILE
        text = config_path.read_text("utf-8", "replace") if config_path.is_file() else ""
        if not text.startswith(CONFIG_HEADER):
            return {}
        config = DataConfig.from_dict(yaml.safe_load(text).get("data", {}))
        return {} if config.path is None else dataclasses.replace(config, extra={}).get_given_values()

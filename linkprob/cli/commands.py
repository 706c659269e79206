"""The commands, and the command line's spelling of their settings."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# The overview of --help needs no config, and defining the dataclasses would be a fifth of its time.
lazy from linkprob.runs.config import CommandConfig, CompareConfig, PredictConfig, TrainConfig

type ConfigFactory = Callable[[], CommandConfig]  # unlike a field's annotation, an alias keeps the import lazy


class Command(NamedTuple):
    """A command. Its primary config is conf/NAME.yaml, and `groups` are the config groups that it selects from."""

    name: str
    summary: str
    create_default_config: ConfigFactory
    groups: tuple[str, ...]
    examples: tuple[str, ...]


TRAIN = Command(
    "train",
    "Test a model on held-out data, fit it on all, and save it.",
    lambda: TrainConfig(),
    groups=("model", "data", "protocol", "experiment"),
    examples=(
        "model=hybrid data.path=baskets.csv output_dir=runs/shop",
        "model=stack data.path=edges.csv",
        "model=lpcm model.clusters=4",
        "warm_start=runs/shop output_dir=runs/shop overwrite=true",
        "-m model=lpcm model.dim=2,4,8 seed=0,1,2 hydra/launcher=joblib",
    ),
)
PREDICT = Command(
    "predict",
    "Answer from a saved run.",
    lambda: PredictConfig(),
    groups=(),
    examples=(
        "run=runs/shop given='[whole milk,butter]'",
        "run=runs/stack-edges node=Ada k=5",
        "run=runs/shop queries=carts.csv candidates=in_stock.csv output=answers.parquet",
        "run=runs/stack-edges nodes=all output=neighbors.csv",
    ),
)
COMPARE = Command(
    "compare",
    "Test several models on one split.",
    lambda: CompareConfig(),
    groups=("data", "protocol", "experiment"),
    examples=("task=completion data.path=baskets.csv", "models=[lpcm,stack] data=karate"),
)
COMMANDS = {command.name: command for command in (TRAIN, PREDICT, COMPARE)}

# A command passes its own seed and device to whatever it builds.
_GLOBAL_SETTINGS = ("seed", "device")
_GROUPS_WITH_GLOBAL_SETTINGS = ("model", "protocol", "experiment")


@cache
def _get_keys_by_name() -> dict[str, str]:
    configs = [command.create_default_config() for command in COMMANDS.values()]
    return {setting.name: setting.key for config in configs for setting in config.list_settings()}


def format_value(value: object) -> str:
    """Return `value` as an override spells it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_value, value))}]"
    return str(value)


def format_override(name: str, value: object) -> str:
    """The command line's `SettingFormatter`, which gives `data.time=COLUMN`."""
    group, _, short_name = name.partition(".")
    if group in _GROUPS_WITH_GLOBAL_SETTINGS and short_name in _GLOBAL_SETTINGS:
        name = short_name
    key = _get_keys_by_name().get(name, name)
    return key if value is ... else f"{key}={format_value(value)}"

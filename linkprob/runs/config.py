"""The settings of each command. This module imports no numeric library, so that --help stays quick."""

# ruff: noqa: RUF009 - declare_setting returns a dataclass field

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from linkprob.errors import LinkprobError, format_setting
from linkprob.runs.settings import Config, SettingKind, declare_setting
from linkprob.runs.trainer_settings import DeclaredTrainerOverrides, TrainerOverrides
from linkprob.validation import (
    Auto,
    PathLike,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_positive,
    validate_seed,
)

type Column = str | int | bool | None
type Selection = str | Sequence[str] | Mapping[str, object]  # names, a file's path, or conditions on attributes

COLUMN = SettingKind.COLUMN
INPUT_PATH = SettingKind.INPUT_PATH
NAMES = SettingKind.NAMES
SELECTION = SettingKind.SELECTION
TEXT = SettingKind.TEXT


def _validate_names(name: str, value: object) -> None:
    if not isinstance(value, str | list | tuple) or not value:
        raise LinkprobError(f"{format_setting(name)} must be a name or a list of names; got {value!r}.")


def _validate_model_settings(name: str, value: object) -> None:
    if not isinstance(value, Mapping) or not all(isinstance(item, Mapping) for item in value.values()):
        raise LinkprobError(f"{format_setting(name)} must map model names to their settings; got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class DataConfig(Config):
    """The keywords of the readers, which validate them and infer those that are None.

    A named data set has its loader's import path in `extra["_target_"]`, beside the loader's own settings.
    """

    prefix: ClassVar[str] = "data."

    path: PathLike | None = declare_setting(None, "The data file.", INPUT_PATH)
    layout: str | None = declare_setting(None, "The table's layout, such as lines, onehot, edges or matrix.")
    header: bool | None = declare_setting(None, "Whether the first row names the columns.")
    delimiter: str | None = declare_setting(None, "The text between cells, or a name such as tab.", TEXT)
    encoding: str | None = declare_setting(None, "The text encoding.")
    sheet: str | None = declare_setting(None, "The sheet of a workbook.", TEXT)
    time: Column = declare_setting(None, "The column of times, or false.", COLUMN)
    day_first: bool | None = declare_setting(None, "Whether 01/02/2024 is in February.")
    ignore_case: bool | None = declare_setting(None, "Merge names that differ only in letter case.")

    link: Column | Sequence[Column] = declare_setting(None, "Link sets: the columns that identify a link.", NAMES)
    entity: Column = declare_setting(None, "Link sets: the column with one member a row.", COLUMN)
    members: Column = declare_setting(None, "Link sets: the column with a list of members a row.", COLUMN)
    separator: str | None = declare_setting(None, "Link sets: the text between the members in a cell.", TEXT)
    type: Column = declare_setting(None, "Link sets: the column of link types, or false.", COLUMN)
    quantity: Column = declare_setting(None, "Link sets: the column of quantities, or false.", COLUMN)
    id: Column = declare_setting(None, "Link sets: the column of record ids, or false for line numbers.", COLUMN)
    context: Column | Sequence[Column] = declare_setting(
        None, "Link sets: columns that describe a link, or false. By default, a customer column.", NAMES
    )
    attributes: PathLike | None = declare_setting(None, "Link sets: a table with a row for each entity.", INPUT_PATH)
    max_size: int | None = declare_setting(None, "Link sets: omit links with more members.")

    source: Column = declare_setting(None, "Networks: the column of source nodes.", COLUMN)
    target: Column = declare_setting(None, "Networks: the column of target nodes.", COLUMN)
    weight: Column = declare_setting(None, "Networks: the column of edge weights, or false.", COLUMN)
    min_weight: float | None = declare_setting(None, "Networks: pairs with a lower weight are non-links.")
    label: Column = declare_setting(None, "Networks: the column that marks links and non-links, or false.", COLUMN)
    network: str | int | None = declare_setting(None, "Networks: the name or number in a Pajek project.", COLUMN)
    directed: bool | None = declare_setting(None, "Networks: whether (a, b) and (b, a) are different pairs.")
    bipartite: bool | None = declare_setting(None, "Networks: whether sources and targets are two kinds of node.")
    nodes: PathLike | int | None = declare_setting(
        None, "Networks: a file of node names, or a simulation's node count.", SettingKind.INPUT_PATH_OR_COUNT
    )
    unknown: PathLike | None = declare_setting(None, "Networks: a file of unobserved pairs.", INPUT_PATH)
    covariates: PathLike | None = declare_setting(None, "Networks: a table with a row for each node.", INPUT_PATH)
    pair_covariates: PathLike | None = declare_setting(None, "Networks: a table of values for pairs.", INPUT_PATH)
    features: PathLike | None = declare_setting(None, "Networks: a matrix, wide table or text by node.", INPUT_PATH)


@dataclass(frozen=True, kw_only=True)
class ProtocolConfig(Config):
    """The options of `split`, with the protocol's name in `extra["name"]`. None selects the protocol's default."""

    prefix: ClassVar[str] = "protocol."

    fraction: float | None = declare_setting(None, "The fraction of the data to hold out.")
    max_queries: int | None = declare_setting(None, "The maximum number of test links.")
    folds: int | None = declare_setting(None, "The number of folds of kfold.")
    max_given: int | None = declare_setting(None, "Link sets: the maximum number of given members of a query.")
    cutoff: str | float | None = declare_setting(None, "chronological: the first date or time of the test data.")
    column: str | None = declare_setting(None, "last_link: the context column that groups the links.", TEXT)
    path: PathLike | None = declare_setting(None, "A file of test links or test pairs.", INPUT_PATH)
    validation_path: PathLike | None = declare_setting(None, "fixed_split: a file of validation pairs.", INPUT_PATH)
    metric: str | None = declare_setting(None, "fixed_split: the main metric: mrr, auc or hits@K.", TEXT)
    hits: int | Sequence[int] | None = declare_setting(None, "fixed_split: the values of K for hits@K.")
    allow_repeats: bool | None = declare_setting(None, "fixed_split: whether a positive may be a training edge.")


@dataclass(frozen=True, kw_only=True)
class CommandConfig(Config):
    """The settings of every command."""

    device: str = declare_setting("auto", "cpu, cuda or cuda:N; auto selects a GPU if there is one.")
    overwrite: bool = declare_setting(False, "Replace linkprob's earlier output.", validate=validate_boolean)


@dataclass(frozen=True, kw_only=True)
class RunConfig(CommandConfig):
    """The settings of a job that writes a run directory. The groups `model` and `experiment` are in `extra`."""

    seed: int = declare_setting(0, "Seeds the split and the model.", validate=lambda _, seed: validate_seed(seed))
    output_directory: PathLike | None = declare_setting(
        None, "The run directory; by default a new one under runs/.", SettingKind.OUTPUT_PATH, key="output_dir"
    )
    data: DataConfig = field(default_factory=DataConfig)
    protocol: ProtocolConfig = field(default_factory=ProtocolConfig)
    trainer: TrainerOverrides = field(default_factory=DeclaredTrainerOverrides)


@dataclass(frozen=True, kw_only=True)
class TrainConfig(RunConfig):
    top: int = declare_setting(
        100, "The row count of predictions.csv; 0 skips it.", validate=partial(validate_integer, minimum=0)
    )
    refit: bool = declare_setting(True, "With false, the model is tested and not saved.", validate=validate_boolean)
    validate: bool | Auto = declare_setting(
        "auto",
        "Also evaluate on a split of the training data; auto does so in a sweep.",
        validate=partial(validate_choice, choices=["auto", True, False]),
    )
    warm_start: PathLike | None = declare_setting(
        None, "An earlier run to update. Its model and data settings are the defaults.", INPUT_PATH
    )
    optimized_metric: str = declare_setting(
        "auto", "The metric that ranks a sweep; auto is the protocol's main metric.", TEXT, key="optimise"
    )


@dataclass(frozen=True, kw_only=True)
class CompareConfig(RunConfig):
    task: str = declare_setting("auto", "completion or prediction; auto follows the models or the data.")
    models: str | Sequence[str] = declare_setting(
        "all", "The models, such as [cgraph,hybrid].", validate=_validate_names
    )
    settings: Mapping[str, Mapping[str, Any]] = declare_setting(
        {}, "Settings of single models, such as +settings.lpcm.dim=3.", validate=_validate_model_settings
    )


@dataclass(frozen=True, kw_only=True)
class PredictConfig(CommandConfig):
    run: PathLike | None = declare_setting(None, "A run directory or a model file.", INPUT_PATH)
    k: int = declare_setting(10, "The length of each list.", validate=validate_integer)
    output: PathLike | None = declare_setting(
        None, "A .csv, .tsv or .parquet file; by default the answer is printed.", SettingKind.OUTPUT_PATH
    )
    imports: str | Sequence[str] = declare_setting([], "Modules that define your own model classes.")

    candidates: Selection | None = declare_setting(
        None, "List only these: [name,name], a file, or candidates.ATTRIBUTE=VALUE.", SELECTION
    )
    exclude: Selection | None = declare_setting(None, "Never list these, given in the same forms.", SELECTION)
    explain: bool = declare_setting(False, "Add the model's reasons.", validate=validate_boolean)
    surprising: bool = declare_setting(
        False, "List the least plausible links or edges of the run's data.", validate=validate_boolean
    )

    given: str | Sequence[str] | None = declare_setting(None, "Link sets: a partial link, as [name,name].", NAMES)
    queries: PathLike | None = declare_setting(None, "Link sets: a file of partial links.", INPUT_PATH)
    context: Mapping[str, object] | None = declare_setting(
        None, "Link sets: the context of the queries, as context.COLUMN=VALUE.", SettingKind.MAPPING
    )
    missing: int = declare_setting(1, "Link sets: the number of members to add.", validate=validate_integer)
    coverage: float | None = declare_setting(
        None,
        "hybrid: list enough entities to hold the answer with this probability.",
        validate=validate_positive,
        key="chance",
    )
    score_links: PathLike | None = declare_setting(None, "Link sets: a file of links to check.", INPUT_PATH)
    folds: int | None = declare_setting(5, "Link sets: the folds for checking training links, or null for no refit.")

    node: str | None = declare_setting(None, "Networks: list this node's missing links, not the network's.", TEXT)
    nodes: Selection | None = declare_setting(
        None, "Networks: make a list for each of these, given like candidates, or for all.", SELECTION
    )
    include_edges: bool = declare_setting(
        False, "Networks: the lists of nodes may hold present neighbors.", validate=validate_boolean
    )
    pair: str | Sequence[str] | None = declare_setting(None, "Networks: a pair to score, as [name,name].", NAMES)
    pairs: PathLike | None = declare_setting(None, "Networks: a file of pairs to score.", INPUT_PATH)
    neighbors: str | Sequence[str] | None = declare_setting(
        None, "lpcm: position a new node that is linked to [name,name].", NAMES, key="neighbours"
    )

    data: DataConfig = field(default_factory=DataConfig)


@dataclass(frozen=True)
class ConfigSource:
    """Where a config came from.

    Attributes:
        choices: The selected option of each group, such as {"model": "lpcm"}.
        paths: The config files, which are inputs of the job.
        given_keys: The settings and groups that the user set, such as "model" and "data.path".
    """

    choices: Mapping[str, str] = field(default_factory=dict)
    paths: Sequence[Path] = ()
    given_keys: Collection[str] = ()

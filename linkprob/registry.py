"""Models by registry name, from configs and from files."""

import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, overload

lazy import torch
lazy import yaml

from linkprob.errors import LinkprobError, format_setting, format_suggestions
from linkprob.validation import PathLike, call_with_settings
lazy from linkprob.completion.base import Completer
lazy from linkprob.completion.bayes_net import BayesNet
lazy from linkprob.completion.hybrid import Hybrid
lazy from linkprob.core.model import Model
lazy from linkprob.prediction.base import Predictor
lazy from linkprob.prediction.lpcm import LPCM
lazy from linkprob.serialization.migrations import migrate_state
lazy from linkprob.serialization.model_file import ModelFile, read_model_file

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# A wheel has the configs inside the package, and a checkout beside it.
CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY / "conf" if (_PACKAGE_DIRECTORY / "conf").is_dir() else _PACKAGE_DIRECTORY.parent / "conf"
)
MIN_GPU_FILE_BYTES = 10_000_000

type CompleterName = Literal[
    "cgraph",
    "counting",
    "ease",
    "ebs",
    "logistic",
    "naive_bayes",
    "nearest_neighbor",
    "popular",
    "random",
    "set_encoder",
]
type PredictorName = Literal[
    "adamic_adar",
    "common_neighbors",
    "gcn",
    "jaccard",
    "katz",
    "lpcm_svm",
    "pagerank",
    "preferential_attachment",
    "resource_allocation",
    "stack",
]


def list_config_options(group: str) -> list[str]:
    """Return the names of the YAML files in a config group, such as "model"."""
    return sorted(path.stem for path in (CONFIG_DIRECTORY / group).glob("*.yaml"))


def get_model_config(name: str) -> dict[str, Any]:
    """Return a built-in model's default settings, with its class under `_target_`."""
    names = list_config_options("model")
    if name not in names:
        raise LinkprobError(f"There is no model {name!r}.{format_suggestions(name, names)} Models: {', '.join(names)}.")
    return yaml.safe_load((CONFIG_DIRECTORY / "model" / f"{name}.yaml").read_text("utf-8"))


def import_model_class(class_path: str) -> type[Model]:
    module_name, _, class_name = class_path.rpartition(".")
    try:
        model_class = getattr(import_module(module_name), class_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise LinkprobError(f"Cannot import the model class {class_path}: {error}.") from error
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise LinkprobError(f"{class_path} is not a linkprob model.")
    return model_class


def list_model_names(task: str) -> list[str]:
    """Return the built-in models of the task "completion" or "prediction"."""
    names = list_config_options("model")
    return [name for name in names if import_model_class(get_model_config(name)["_target_"]).task == task]


def build_model(config: Mapping[str, Any], **overrides: object) -> Completer | Predictor:
    """Construct the model of a config whose `_target_` is its class path."""
    settings = {**config, **overrides}
    model_class = import_model_class(settings.pop("_target_"))
    model: Any = call_with_settings(model_class, settings, model_class.__name__, group="model")
    return model.apply_device_setting(is_large=False)


@overload
def create(name: Literal["hybrid"], **settings: object) -> Hybrid: ...
@overload
def create(name: Literal["bayes_net"], **settings: object) -> BayesNet: ...
@overload
def create(name: Literal["lpcm"], **settings: object) -> LPCM: ...
@overload
def create(name: CompleterName, **settings: object) -> Completer: ...
@overload
def create(name: PredictorName, **settings: object) -> Predictor: ...
@overload
def create(name: str, **settings: object) -> Completer | Predictor: ...
def create(name: str, **settings: object) -> Completer | Predictor:
    """Construct an unfitted built-in model.

    Args:
        name: The registry name, which is that of a file in conf/model.
        **settings: Overrides of that file's settings. `seed` and `device` are two more.
    """
    return build_model(get_model_config(name), **settings)


def _get_class_path(model_file: ModelFile, path: PathLike) -> str:
    if model_file.class_path is None:
        return get_model_config(str(model_file.registry_name))["_target_"]
    module_name = model_file.class_path.rpartition(".")[0]
    if module_name not in sys.modules:
        raise LinkprobError(
            f"{path} holds a {model_file.class_path}. Import {module_name} first; "
            f"the predict command takes {format_setting('imports', [module_name])}."
        )
    return model_file.class_path


def load(path: PathLike, device: str | torch.device = "auto") -> Completer | Predictor:
    """Load a fitted model that this or an earlier release saved.

    Args:
        path: The model file. A class from outside linkprob must be imported first, since a file cannot run code.
        device: "auto", "cpu", "cuda" or "cuda:N". With "auto", a built-in model of under 10 MB stays on the CPU.
    """
    model_file = read_model_file(path)
    model = build_model(model_file.settings, _target_=_get_class_path(model_file, path), device=device)
    model.apply_device_setting(
        is_large=sum(tensor.nbytes for tensor in model_file.state.values()) >= MIN_GPU_FILE_BYTES
    )
    mismatch = f"state_dict mismatch for {type(model).__name__} in {path}"
    try:
        state = migrate_state(model, model_file.state, model_file.state_version)
        missing_keys, unexpected_keys = model.load_state_dict(state, strict=False)
    except KeyError as error:
        raise LinkprobError(f"{mismatch}: missing key {error}.") from error
    except RuntimeError as error:
        raise LinkprobError(f"{mismatch}: {' '.join(str(error).split())}") from error
    if missing_keys or unexpected_keys:
        raise LinkprobError(f"{mismatch}: missing keys {missing_keys}, unexpected keys {unexpected_keys}.")
    return model.eval()

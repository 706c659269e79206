"""The `trainer` group of a config, which overrides a neural model's own trainer settings."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields, make_dataclass
from typing import Any, ClassVar

from linkprob.errors import LinkprobError, format_setting
from linkprob.runs.settings import Config, declare_setting
from linkprob.training.config import TrainerConfig
lazy from linkprob.registry import import_model_class


def takes_trainer(model_config: Mapping[str, Any]) -> bool:
    return "trainer" in inspect.signature(import_model_class(model_config["_target_"])).parameters


@dataclass(frozen=True, kw_only=True)
class TrainerOverrides(Config):
    """Instances have each setting of `TrainerConfig`, where None keeps the model's value. The model validates them."""

    prefix: ClassVar[str] = "trainer."

    def require_unset(self, subject: str) -> None:
        """Refuse any given setting. `subject` completes "... has a trainer" in the error."""
        if names := list(self.get_given_values()):
            raise LinkprobError(f"{format_setting(self.prefix + names[0])} cannot apply: {subject} has a trainer.")

    def apply_to(self, model_config: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return `model_config` with the given settings merged into its `trainer`."""
        overrides = self.get_given_values()
        if not overrides:
            return model_config
        if not takes_trainer(model_config):
            self.require_unset("only a neural model, such as gcn or set_encoder,")
        return {**model_config, "trainer": {**(model_config.get("trainer") or {}), **overrides}}


DeclaredTrainerOverrides: type[TrainerOverrides] = make_dataclass(
    "DeclaredTrainerOverrides",
    [(item.name, Any, declare_setting(None, item.metadata["help"])) for item in fields(TrainerConfig)],
    bases=(TrainerOverrides,),
    frozen=True,
    kw_only=True,
)

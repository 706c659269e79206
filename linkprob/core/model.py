"""What every model shares: settings, device, seed, names, fitting and saving."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from textwrap import indent
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from linkprob.core.reloading import validate_reloadable
from linkprob.core.section import Section
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError
from linkprob.ops.device import resolve_device
from linkprob.ops.module import StateModule
from linkprob.ops.seeding import use_global_seed
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.serialization.fingerprint import compute_code_fingerprint, compute_fingerprint
from linkprob.serialization.json_tensor import decode_json, encode_json
from linkprob.serialization.model_file import ModelFile, write_model_file
from linkprob.training.progress import ProgressCallback, ignore_progress
from linkprob.validation import PathLike, validate_boolean, validate_seed


def _scope_constructor(constructor: Callable[..., None]) -> Callable[..., None]:
    """Keep the seed that `Model.__init__` sets in force until the outermost constructor returns."""

    @wraps(constructor)
    def construct(self: Model, *args: Any, **kwargs: Any) -> None:
        if "_construction_scope" in vars(self):
            constructor(self, *args, **kwargs)
            return
        with ExitStack() as vars(self)["_construction_scope"]:
            try:
                constructor(self, *args, **kwargs)
            finally:
                del vars(self)["_construction_scope"]

    return construct


class Model[Data](StateModule, ABC):
    """The base of `Completer` and `Predictor`.

    A subclass keeps each constructor argument in an attribute of the same name. It declares the buffers that its fit
    fills, so that saving and loading need no code.

    Args:
        seed: Seeds every random draw of the constructor and of `fit`, those of stock layers included.
        device: "auto", "cpu", "cuda" or "cuda:N". With "auto", a user's model takes a GPU if there is one, and a
            built-in model does so only for data that is large enough to repay starting it.
    """

    task: ClassVar[str]
    data_type: ClassVar[type]
    registry_name: ClassVar[str | None] = None  # of a built-in model
    gives_probabilities: ClassVar[bool] = False
    # The held-out fit that a run's final fit continues, for a model whose warm start is as accurate as a full fit:
    # the tested one, or by preference one whose held-out edges were removed rather than marked unknown.
    refit_start: ClassVar[Literal["tested_fit", "removed_edges_fit"] | None] = None
    _min_gpu_size: ClassVar[int] = 2_000_000  # in `_get_data_size`: about where a fit on the CPU takes seconds

    encoded_names: Tensor
    encoded_details: Tensor
    previous_fit: Self | None = None  # within a warm-started fit, the fitted model to start from; never modified
    _construction_scope: ExitStack

    def __init_subclass__(cls, *, registry_name: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.registry_name = registry_name  # never inherited, since a user's subclass is another model
        cls.__init__ = _scope_constructor(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__()
        self.seed = validate_seed(seed)
        self._selects_device = device == "auto" and self.registry_name is not None
        device = resolve_device("cpu" if self._selects_device else device)
        self.register_buffer("encoded_names", torch.empty(0, dtype=torch.uint8, device=device))
        self.declare("encoded_details")
        self.checkpoint = Checkpoint(None, self.device)
        self._construction_scope.enter_context(use_global_seed(self.seed, self.device))

    @property
    def device(self) -> torch.device:
        return self.encoded_names.device

    @property
    def device_setting(self) -> str:
        """The constructor's `device` for a copy of this model: "auto" if each fit selects the device."""
        return "auto" if self._selects_device else str(self.device)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._selects_device = False  # `to`, `cpu` and `cuda` fix the device
        return super()._apply(fn, recurse)

    def apply_device_setting(self, *, is_large: bool) -> Self:
        """Move all tensors to the device, which is first selected if it is "auto"."""
        selects_device = self._selects_device
        self.to(resolve_device("auto" if is_large else "cpu") if selects_device else self.device)
        self._selects_device = selects_device
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, except the device."""
        names = [name for name in inspect.signature(type(self)).parameters if name != "device"]
        if missing_names := [name for name in names if not hasattr(self, name)]:
            raise LinkprobError(
                f"{type(self).__name__} must keep each constructor argument in an attribute of the same name; "
                f"missing attributes {missing_names}."
            )
        return {name: getattr(self, name) for name in names}

    def clone(self, **overrides: object) -> Self:
        """Return an unfitted model with these settings, except for `overrides`."""
        return type(self)(**{**self.settings, **overrides}, device=self.device_setting)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings.items())

    def __repr__(self) -> str:
        """List the settings and a user's own layers. The other child modules are mostly storage."""
        lines = [f"{type(self).__name__}({self.extra_repr()})"]
        if self.registry_name is None:
            layers = ((name, child) for name, child in self.named_children() if not isinstance(child, StateModule))
            lines += [indent(f"({name}): {layer!r}", "  ") for name, layer in layers]
        return "\n".join(lines)

    def fit(
        self,
        data: Data,
        progress: ProgressCallback = ignore_progress,
        checkpoint: PathLike | None = None,
        *,
        warm_start: bool | Self = False,
    ) -> Self:
        """Fit to `data`. A fit that fails leaves the model unfitted, or after `warm_start=True` as it was.

        Args:
            data: A `LinkSet` for a completion model, or a `Network` for a prediction model.
            progress: Receives a `ProgressEvent` for each reported step.
            checkpoint: A directory for the state of a long fit. The same call resumes an interrupted one.
            warm_start: With True, start from this model's earlier fit, if any. `data` is then all the data, grown
                since that fit. A fitted model with the same class and settings may be given instead.

        Returns:
            This model, in evaluation mode.
        """
        if not isinstance(data, self.data_type):
            raise LinkprobError(
                f"{type(self).__name__} is a {self.task} model and needs a {self.data_type.__name__}; "
                f"got a {type(data).__name__}."
            )
        previous_fit = self._resolve_previous_fit(warm_start)
        if self.is_fitted:
            self._reset()
        selects_device = self._selects_device
        if previous_fit is None:
            self.apply_device_setting(is_large=self._get_data_size(data) >= self._min_gpu_size)
        else:
            self.to(previous_fit.device)
        self._selects_device = False  # so that the clones within this fit share its device
        vars(self)["previous_fit"] = previous_fit  # plain assignment would register a child module
        try:
            if checkpoint is not None:
                previous_state = None if previous_fit is None else dict(previous_fit.state_dict())
                fingerprint = compute_fingerprint(self.compute_identity(), data, previous_state)
                self.checkpoint = Checkpoint(checkpoint, self.device, fingerprint)
            with use_global_seed(self.seed, self.device):
                self.train()
                self._fit_data(data, progress)
            vocabulary = self.vocabulary
            self.to(self.device)  # moves the modules that the fit created or left empty
            self.vocabulary = vocabulary  # moving clears the cache, and decoding the names again is slow
        except BaseException:
            self._reset()
            if previous_fit is not None and (warm_start is True or warm_start is self):
                vars(self).update(vars(previous_fit))
            raise
        finally:
            del vars(self)["previous_fit"]
            self._selects_device = selects_device
        self.checkpoint.clear()
        return self.eval()

    def _resolve_previous_fit(self, warm_start: bool | Self) -> Self | None:
        """Return a shallow copy of the model to start from, which resetting this one leaves intact."""
        if not isinstance(warm_start, Model):
            is_warm = validate_boolean("warm_start", warm_start) and self.is_fitted
            return copy.copy(self) if is_warm else None
        warm_start.require_fitted()
        if type(warm_start) is not type(self):
            raise LinkprobError(f"warm_start must be a {type(self).__name__}; got a {type(warm_start).__name__}.")
        previous_settings = warm_start.settings
        for name, value in self.settings.items():
            if value != previous_settings[name]:
                raise LinkprobError(f"warm_start was fitted with {name}={previous_settings[name]!r}; got {value!r}.")
        if warm_start.device != self.device and not self._selects_device:
            raise LinkprobError(f"warm_start is on the device {warm_start.device}; expected {self.device}.")
        return copy.copy(warm_start)

    @abstractmethod
    def _get_data_size(self, data: Data) -> int:
        """Return the number of edges, or of members over all links."""

    @abstractmethod
    def _fit_data(self, data: Data, progress: ProgressCallback) -> None:
        """Call `set_vocabulary`, and fit the subclass."""

    def _reset(self) -> None:
        """Restore every attribute that the constructor sets. The caller's hooks stay."""
        attributes = vars(self.clone())
        self.clear_cache()
        vars(self).update({name: value for name, value in attributes.items() if "_hook" not in name})

    def compute_identity(self) -> str:
        """Return a hash of what a fit depends on apart from the data: settings, device type and code."""
        return compute_fingerprint(self.settings, self.device.type, compute_code_fingerprint(type(self)))

    @property
    def is_fitted(self) -> bool:
        return len(self.encoded_names) > 0

    def require_fitted(self) -> None:
        if not self.is_fitted:
            raise LinkprobError(f"This {type(self).__name__} has not been fitted. Call fit first.")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        self.require_fitted()
        return Vocabulary.from_json(decode_json(self.encoded_names))

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.encoded_names = encode_json(vocabulary.names, self.device)
        self.vocabulary = vocabulary
        self.set_fit_metadata()

    def set_fit_metadata(self, **details: object) -> None:
        """Store the JSON data that `details` returns."""
        self.encoded_details = encode_json(details, self.device)

    def details(self) -> dict[str, Any]:
        """Return what the fit chose or found, such as the values of settings left at "auto"."""
        self.require_fitted()
        return decode_json(self.encoded_details)

    def build_sections(self) -> list[Section]:
        """Return the tables that this fitted model adds to a run's report."""
        return []

    def get_embeddings(self) -> dict[str, Tensor]:
        """Return tensors [len(vocabulary), dim] by name, for TensorBoard's Projector."""
        return {}

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a safetensors file, atomically. `linkprob.load` reads it on any device.

        Args:
            path: The file to write. It contains the names and the training data, so share it as you would the data.

        Raises:
            LinkprobError: A user's model would not load again with the same scores.
        """
        self.require_fitted()
        class_path = None
        if self.registry_name is None:
            class_path = f"{type(self).__module__}.{type(self).__qualname__}"
            validate_reloadable(self, type(self)._compute_probe_scores)
        write_model_file(path, ModelFile(self.registry_name, class_path, self.settings, self.state_dict()))

    @abstractmethod
    def _compute_probe_scores(self) -> Tensor:
        """Return the scores of a few fixed queries."""

    def tensor(self, values: object, dtype: torch.dtype | None = None) -> Tensor:
        """Return `values` as a tensor on this model's device."""
        if isinstance(values, np.ndarray):
            values = np.require(values, requirements=["C", "W"])
        return torch.as_tensor(values, dtype=dtype, device=self.device)

    def create_generator(self) -> torch.Generator:
        """Return a generator on this model's device, freshly seeded with `seed`."""
        return torch.Generator(self.device).manual_seed(self.seed)

    @contextmanager
    def _use_inference_mode(self) -> Iterator[None]:
        """Turn off dropout and gradients within the block. Every query runs in it."""
        training_modules = [module for module in self.modules() if module.training] if self.training else []
        if training_modules:
            self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for module in training_modules:
                module.training = True

    def _compute_scores(self, inputs: object, expected_shape: tuple[int, ...]) -> Tensor:
        """Run `forward` for a query and return its validated output as float32."""
        with self._use_inference_mode():
            return self._validate_scores(self(inputs), expected_shape)

    def _validate_scores(self, scores: object, expected_shape: tuple[int, ...]) -> Tensor:
        method = f"{type(self).__name__}.forward"
        if not isinstance(scores, Tensor):
            raise LinkprobError(f"{method} must return a Tensor; got {type(scores).__name__}.")
        if scores.shape != expected_shape:
            raise LinkprobError(f"{method} must return the shape {list(expected_shape)}; got {list(scores.shape)}.")
        scores = scores.detach().float()
        if scores.numel() and scores.amax().isnan():  # amax propagates NaN, and allocates no mask
            raise LinkprobError(f"{method} returned NaN in {int(scores.isnan().sum()):,} of {scores.numel():,} scores.")
        return scores

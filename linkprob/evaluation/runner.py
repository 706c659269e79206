"""Fitting models on splits, timing them and testing them."""

import copy
import textwrap
import time
import traceback
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from linkprob.core.model import Model
from linkprob.data.splits import LinkSplit, PairSplit, Splits
from linkprob.errors import LinkprobError
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.tasks import get_task
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.validation import PathLike, validate_boolean

MAX_REPR_LENGTH = 200


class Failure(NamedTuple):
    """Why a model has no result."""

    message: str
    traceback: str

    def __repr__(self) -> str:
        return f"Failure({textwrap.shorten(self.message, MAX_REPR_LENGTH)!r})"

    @classmethod
    def from_exception(cls, error: Exception) -> Failure:
        prefix = "" if isinstance(error, LinkprobError) else f"{type(error).__name__}: "
        return cls(f"{prefix}{error}", "".join(traceback.format_exception(error)))


type Outcomes = Mapping[str, Evaluation | Failure]


def select_evaluations(outcomes: Outcomes) -> dict[str, Evaluation]:
    """Return `outcomes` without the failures."""
    return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Evaluation)}


def _validate_splits(splits: Splits) -> None:
    if not len(splits) or not all(isinstance(split, LinkSplit | PairSplit) for split in splits):
        raise LinkprobError("splits must be a list of one or more splits, such as linkprob.split returns.")


def evaluate(
    model: Model,
    splits: Splits,
    progress: ProgressCallback = ignore_progress,
    checkpoint: PathLike | None = None,
    *,
    in_place: bool = False,
    warm_start: Model | bool = False,
) -> Evaluation:
    """Fit a copy of `model` on each split's training data, and test it.

    Args:
        model: It is not changed, unless `in_place` is set.
        splits: The result of `linkprob.split`.
        progress: Receives the steps of each fit.
        checkpoint: A directory from which an interrupted fit resumes.
        in_place: Whether to fit `model` itself, which then keeps its fit on the last split.
        warm_start: A fitted model that each fit starts from, or True for `model`. It must not have seen the test data.

    Returns:
        The metrics, pooled over the splits.
    """
    _validate_splits(splits)
    start_model = warm_start
    if not isinstance(warm_start, Model) and validate_boolean("warm_start", warm_start):
        start_model = model if model.is_fitted else False
    if in_place and start_model is model and len(splits) > 1:
        start_model = copy.copy(model)  # one fold's fit has seen the next fold's test data
    start_time = time.perf_counter()
    fit_seconds = 0.0

    def fit_folds() -> Iterator[tuple[Model, LinkSplit | PairSplit]]:
        """Fits lazily, so that the models of all folds are never in memory together."""
        nonlocal fit_seconds
        for split in splits:
            fit_start_time = time.perf_counter()
            fitted_model = model if in_place else model.clone()
            fitted_model.fit(split.train, progress, checkpoint, warm_start=start_model)
            fit_seconds += time.perf_counter() - fit_start_time
            progress(ProgressEvent("testing"))
            yield fitted_model, split

    evaluation = get_task(model.task).evaluate_folds(fit_folds())
    evaluation.facts["fit_seconds"] = fit_seconds
    evaluation.facts["test_seconds"] = time.perf_counter() - start_time - fit_seconds
    return evaluation


def compare(
    models: Mapping[str, Model], splits: Splits, progress: ProgressCallback = ignore_progress
) -> Iterator[tuple[str, Evaluation | Failure]]:
    """Evaluate several models on the same splits.

    Args:
        models: By name.
        splits: The result of `linkprob.split`.
        progress: Receives an event before each model.

    Yields:
        Each name and its result, as soon as that is known. An exception becomes that model's `Failure`.
    """
    _validate_splits(splits)
    for index, (name, model) in enumerate(models.items()):
        progress(ProgressEvent(name, index, len(models)))
        try:
            outcome: Evaluation | Failure = evaluate(model, splits)
        except Exception as error:
            outcome = Failure.from_exception(error)
        yield name, outcome

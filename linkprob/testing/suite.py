"""Running all checks on a model."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from linkprob.completion.base import Completer
from linkprob.errors import LinkprobError
from linkprob.prediction.base import Predictor
from linkprob.testing.completer_checks import COMPLETER_CHECKS
from linkprob.testing.model_checks import MODEL_CHECKS
from linkprob.testing.predictor_checks import PREDICTOR_CHECKS
from linkprob.testing.subject import Subject


def list_checks(model: Completer | Predictor) -> list[Callable[[Subject[Any]], None]]:
    return [*MODEL_CHECKS, *(COMPLETER_CHECKS if isinstance(model, Completer) else PREDICTOR_CHECKS)]


def check_model(model: Completer | Predictor, context: pd.DataFrame | None = None) -> None:
    """Run the contract suite on copies of `model`, which are fitted about a dozen times on tiny simulated data.

    Args:
        context: For a completer that needs certain context columns, a few rows of them. All training links get some.

    Raises:
        AssertionError: Names each failed check and the property that it tests. Its cause is the first failure.
    """
    if not isinstance(model, Completer | Predictor):
        raise LinkprobError(f"check_model needs an instance of a Completer or a Predictor; got {model!r}.")
    if context is not None and not (
        isinstance(model, Completer) and isinstance(context, pd.DataFrame) and len(context)
    ):
        raise LinkprobError("context must be a DataFrame with one or more rows, and applies only to a Completer.")
    subject: Subject[Any] = Subject(model, context)  # type: ignore[type-var]
    subject.compute_scores(subject.model)  # an error here would fail every check alike
    errors = {}
    for check in list_checks(model):
        try:
            check(subject)
        except Exception as error:
            errors[check] = error
    if errors:
        lines = [f"{type(model).__name__} fails {len(errors)} of the contract's checks:"]
        for check, failure in errors.items():
            lines.append(f"- {check.__name__}: {check.__doc__}")
            lines.append(f"  {type(failure).__name__}: {' '.join(str(failure).split())[:300]}")
        raise AssertionError("\n".join(lines)) from next(iter(errors.values()))

"""A training run from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from linkprob.completion.base import Completer
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.errors import LinkprobError
from linkprob.evaluation.tasks import get_task
from linkprob.prediction.base import Predictor
from linkprob.runs.config import ProtocolConfig, TrainConfig
from linkprob.runs.inputs import NamedData, convert_for_task
from linkprob.runs.training_job import TrainingJob, TrainingResult, get_model_name
from linkprob.runs.warm_start import PreviousRun, get_model_settings
from linkprob.validation import PathLike

__all__ = ["TrainingResult", "run_training"]


def run_training[ModelType: Completer | Predictor](
    model: ModelType | None,
    data: LinkSet | Network,
    *,
    output_directory: PathLike | None = TrainConfig.output_directory,
    overwrite: bool = TrainConfig.overwrite,
    protocol: str = "auto",
    seed: int | None = None,
    top: int = TrainConfig.top,
    refit: bool = TrainConfig.refit,
    validate: bool = False,
    warm_start: PathLike | None = None,
    data_name: str = "data",
    input_paths: Sequence[PathLike] = (),
    verbose: bool = True,
    **protocol_options: object,
) -> TrainingResult[ModelType]:
    """Do what `linkprob train` does: test `model` beside a baseline, fit it on all of `data`, and write a run.

    After an interruption, the same call resumes from the run's checkpoints.

    Args:
        model: Copies of it are tested, and then it is fitted in place. With `warm_start`, None stands for that run's
            model and settings.
        data: A link set or a network. A prediction model gets a link set's co-occurrence network.
        output_directory: By default runs/MODEL-DATA, with a number if that is taken.
        overwrite: Whether to replace an earlier run there. Files that linkprob did not write are never replaced.
        protocol: A protocol of `split`, or "none" to fit without testing.
        seed: Seeds the split. The default is the model's seed.
        top: The row count of predictions.csv. With 0, none is written.
        refit: With False, the model is tested, and neither fitted nor saved.
        validate: Whether to evaluate on a split of the training data too.
        warm_start: The directory of an earlier run to start from. `data` is all the data, grown since that run.
        data_name: What the report calls the data.
        input_paths: Files that the run must not replace even if linkprob wrote them, such as the source of `data`.
        verbose: Whether to print progress and results.
        **protocol_options: Options of `split`, such as `fraction`, `test` or `path`.

    Returns:
        The run directory, the model, its evaluations and its top predictions.
    """
    previous_run = None
    if warm_start is not None:
        previous_run = PreviousRun(
            warm_start, model.device_setting if isinstance(model, Completer | Predictor) else "auto"
        )
        if model is None:
            model = cast(ModelType, previous_run.model.clone())
    if not isinstance(model, Completer | Predictor):
        raise LinkprobError(f"model must be a linkprob model, such as create('lpcm'); got {model!r}.")
    if previous_run is not None:
        previous_run.validate_model(model)
    config = TrainConfig(
        output_directory=output_directory,
        overwrite=overwrite,
        seed=model.seed if seed is None else seed,
        device=str(model.device),
        protocol=ProtocolConfig.from_dict({**protocol_options, "name": protocol}),
        top=top,
        refit=refit,
        validate=validate,
        warm_start=warm_start,
        extra={"model": get_model_settings(model)},
    )
    named_data = NamedData(convert_for_task(data, get_task(model.task), "data"), data_name)
    paths = [Path(path).expanduser() for path in input_paths]
    job = TrainingJob(
        model, get_model_name(model), named_data, config, previous_run=previous_run, input_paths=paths, verbose=verbose
    )
    return job.run()

"""A training run: test a model on held-out data, fit it on all the data, and write the run directory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from linkprob.completion.base import Completer
from linkprob.core.model import Model
from linkprob.core.neural import NeuralModel
from linkprob.core.section import Section
from linkprob.errors import LinkprobError, TooLargeError
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.significance import PairedTest
from linkprob.evaluation.tasks import get_task
from linkprob.prediction.base import Predictor
from linkprob.registry import build_model
from linkprob.reporting import projector
from linkprob.reporting.model_sections import build_data_section, build_model_sections, find_latent_model
from linkprob.reporting.predictions import build_predictions_section, compute_top_predictions
from linkprob.reporting.tables import write_csv
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.runs.config import ConfigSource, TrainConfig
from linkprob.runs.directory import RunDirectory, lock_run_directory
from linkprob.runs.held_out_test import HeldOutTest
from linkprob.runs.inputs import NamedData, load_data
from linkprob.runs.manifest import MODEL_FILE, PROJECTOR_FILES
from linkprob.runs.outputs import build_files_section, compute_run_identity, write_report
from linkprob.runs.training_log import TrainingLog
from linkprob.runs.warm_start import PreviousRun, load_previous_run

PREDICTIONS_FILE = "predictions.csv"
NODES_FILE = "nodes.csv"
_TEST_DATA_OPTIONS = ("path", "test", "test_negatives", "validation_path", "validation", "validation_negatives")


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainingResult[ModelType: Model]:
    """What a training run produced. The parts that its settings skipped are None.

    Attributes:
        output_directory: The run directory.
        model: The model that was passed in. Unless `refit` was false, it is now fitted on all the data.
        protocol: The name of the test protocol.
        test: The model's evaluation on the held-out data.
        baseline: The evaluation of a simple baseline on the same data.
        versus_baseline: The paired test of `test` against `baseline`.
        validation: The model's evaluation on the given validation pairs, or on a split of the training data.
        predictions: The rows of predictions.csv.
    """

    output_directory: Path
    model: ModelType
    protocol: str
    test: Evaluation | None
    baseline: Evaluation | None
    versus_baseline: PairedTest | None
    validation: Evaluation | None
    predictions: pd.DataFrame | None

    def __repr__(self) -> str:
        parts = [type(self.model).__name__, f"output_directory={str(self.output_directory)!r}"]
        if self.test is not None and self.baseline is not None:
            metric = self.test.main_metric
            parts.append(f"{metric}={self.test.values[metric]:.3f}")
            parts.append(f"baseline_{metric}={self.baseline.values[metric]:.3f}")
        return f"TrainingResult({', '.join(parts)})"


def get_model_name(model: Model) -> str:
    return model.registry_name or type(model).__name__


class TrainingJob:
    """Construction checks the inputs and splits the data. Only `run` writes files.

    Args:
        previous_run: The run of `config.warm_start`.
        input_paths: The files that the job reads, apart from those that `config` names.
        is_sweep_job: See `HeldOutTest`.
        verbose: Whether to print progress and results.
    """

    def __init__(
        self,
        model: Completer | Predictor,
        model_name: str,
        named_data: NamedData,
        config: TrainConfig,
        *,
        previous_run: PreviousRun | None = None,
        input_paths: Sequence[Path] = (),
        is_sweep_job: bool = False,
        verbose: bool = True,
    ) -> None:
        self.config = config
        self._model = model
        self._model_name = model_name
        self._data_name = named_data.name
        self._default_directory_name = f"{model_name}-{named_data.stem}"
        self._input_paths = list(input_paths)
        if previous_run is not None and not config.refit:  # only a newer model may replace the earlier one
            self._input_paths.append(previous_run.model_path)

        self._log = TrainingLog(verbose)
        self._log.add_sections(build_data_section(named_data.data, self._data_name))
        self._test = HeldOutTest(model, named_data.data, config, self._log, previous_run, is_sweep_job)
        self._data = self._test.data
        self.identity = compute_run_identity(
            config,
            [model.compute_identity(), model_name, self._data_name, is_sweep_job],
            previous_run and previous_run.checksum,
            self._data,
            self._test.splits,
            self._test.validation_splits,
        )

    @classmethod
    def from_config(cls, config: TrainConfig, source: ConfigSource, *, is_sweep_job: bool = False) -> Self:
        """Build the model of `config.extra["model"]`, and load the data of `config.data`."""
        previous_run = None
        if config.warm_start is not None:
            previous_run, config = load_previous_run(config.warm_start, config, source)
        if not config.extra.get("model"):
            raise LinkprobError("The config has no model.")
        model = build_model(config.trainer.apply_to(config.extra["model"]), seed=config.seed, device=config.device)
        model_choice = source.choices.get("model")
        if previous_run is not None:
            previous_run.validate_model(model)
            if "model" not in source.given_keys:
                model_choice = None
        return cls(
            model,
            model_choice or get_model_name(model),
            load_data(config.data, get_task(model.task), source),
            config,
            previous_run=previous_run,
            input_paths=source.paths,
            is_sweep_job=is_sweep_job,
            verbose=not is_sweep_job,
        )

    def _refit(self, directory: RunDirectory, writer: TensorBoardWriter) -> None:
        model: Model = self._model
        if not self._test.has_final_fit:
            start = self._test.load_refit_start(directory.checkpoint_path, self.identity)
            with self._log.report_progress(writer, "refit") as progress:
                model.fit(self._data, progress, directory.checkpoint_path, warm_start=False if start is None else start)
        model.save(directory.get_file_path(MODEL_FILE))
        if (latent_model := find_latent_model(self._model)) is not None:
            write_csv(latent_model.node_table(), directory.get_file_path(NODES_FILE))
            writer.add_positions(latent_model)
        else:
            writer.add_embeddings(model)

    def _write_predictions(self, directory: RunDirectory, writer: TensorBoardWriter) -> pd.DataFrame | None:
        if not self.config.top:
            return None
        try:
            with self._log.report_progress(writer, "predictions") as progress:
                predictions = compute_top_predictions(self._model, self._data, self.config.top, progress)
        except TooLargeError as error:
            self._log.add_sections(Section("No predictions", [str(error)], terminal_row_count=1))
            return None
        write_csv(predictions, directory.get_file_path(PREDICTIONS_FILE))
        self._log.add_sections(build_predictions_section(self._model, self._data, predictions))
        return predictions.reset_index(drop=True)

    def _get_labels(self) -> dict[str, str]:
        return {"model": self._model_name, "data": self._data_name, "protocol": self._test.protocol}

    def _get_hyperparameters(self) -> dict[str, object]:
        hyperparameters: dict[str, object] = {**self._get_labels(), "seed": self.config.seed}
        settings = self.config.to_dict()
        for group in ("model", "trainer", "data", "protocol"):
            for key, value in settings[group].items():
                if value is not None and key not in ("_target_", "name", *_TEST_DATA_OPTIONS):
                    hyperparameters[f"{group}.{key}"] = value
        return hyperparameters

    def _list_reserved_names(self) -> list[str]:
        if not self.config.refit:
            return []
        names = [MODEL_FILE, PREDICTIONS_FILE]
        if find_latent_model(self._model) is not None:
            names += [NODES_FILE, *PROJECTOR_FILES]
        elif isinstance(self._model, NeuralModel):
            names.append(projector.CONFIG_FILE)
        return names

    def run(self) -> TrainingResult[Any]:
        """Evaluate and fit the model, and write the run to `config.output_directory`."""
        with lock_run_directory(
            self.config,
            default_name=self._default_directory_name,
            identity=self.identity,
            reserved_names=self._list_reserved_names(),
            input_paths=self._input_paths,
        ) as directory:
            predictions = None
            with TensorBoardWriter(directory.staging_path) as writer:
                writer.add_settings(self._get_hyperparameters())
                evaluations = self._test.evaluate_model(writer, directory.checkpoint_path, self.identity)
                baseline_test = None
                if self._test.splits:
                    baseline_test = self._test.compare_with_baseline(writer, self._model_name, evaluations["test"])
                    evaluations["baseline"] = baseline_test.evaluation
                if self.config.refit:
                    self._refit(directory, writer)
                    predictions = self._write_predictions(directory, writer)
                    self._log.add_sections(*build_model_sections(self._model, self._data, self._model_name))
                writer.add_sections(self._log.sections)
            write_report(directory, f"{self._model_name} on {self._data_name}", self._log.sections)
            metrics: dict[str, object] = {"task": self._model.task, **self._get_labels()}
            metrics |= {key: evaluation.to_json() for key, evaluation in evaluations.items()}
            if baseline_test is not None:
                metrics["versus_baseline"] = baseline_test.to_json()
            if self.config.refit:
                metrics["details"] = self._model.details()
            directory.finish(metrics)
        self._log.add_sections(build_files_section(directory))
        return TrainingResult(
            output_directory=directory.path,
            model=self._model,
            protocol=self._test.protocol,
            test=evaluations.get("test"),
            baseline=evaluations.get("baseline"),
            versus_baseline=None if baseline_test is None else baseline_test.paired_test,
            validation=evaluations.get("validation"),
            predictions=predictions,
        )

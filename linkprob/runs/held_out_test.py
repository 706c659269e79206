"""The part of a training run that splits the data, and tests the model beside a baseline."""

import copy
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from linkprob.completion.base import Completer
from linkprob.core.model import Model
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.splits import PairSplit, Splits
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.calibration import evaluate_missing_links
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.runner import evaluate
from linkprob.evaluation.significance import PairedTest, run_paired_test
from linkprob.evaluation.tasks import get_task
from linkprob.prediction.base import Predictor
from linkprob.registry import create, load
from linkprob.reporting import results
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.runs.config import TrainConfig
from linkprob.runs.evaluation_checkpoint import EvaluationCheckpoint
from linkprob.runs.inputs import NamedSplits, create_splits, create_validation_splits, get_validation_seed
from linkprob.runs.training_log import TrainingLog
from linkprob.runs.warm_start import PreviousRun
from linkprob.runs.warm_start_splits import NEW_LINKS_PROTOCOL, split_new_data, validate_unseen

_TEST_DATA_OPTIONS = {"path", "test"}
MAX_WARM_REFIT_FRACTION = 0.1  # of the data that the fit named by `Model.refit_start` may lack


class BaselineTest(NamedTuple):
    name: str
    evaluation: Evaluation
    paired_test: PairedTest
    summary: str

    def to_json(self) -> dict[str, object]:
        test = self.paired_test
        return {"baseline": self.name, **test._asdict(), "outcome": test.outcome, "summary": self.summary}


def _count_links(data: LinkSet | Network) -> int:
    return len(data) if isinstance(data, LinkSet) else data.edge_count


def _get_start_path(checkpoint_path: Path, identity: str) -> Path:
    return checkpoint_path / f"{identity}.safetensors"


class HeldOutTest:
    """Construction splits the data.

    Args:
        previous_run: The run that each fit starts from, if any.
        is_sweep_job: A sweep's job validates by default, and skips the extra fit of the calibration plot.

    Attributes:
        data: The data of the final fit. That of a fixed split also has the nodes that only the given pairs name.
        has_final_fit: Whether `evaluate_model` has fitted the model itself on `data`.
    """

    def __init__(
        self,
        model: Completer | Predictor,
        data: LinkSet | Network,
        config: TrainConfig,
        log: TrainingLog,
        previous_run: PreviousRun | None,
        is_sweep_job: bool,
    ) -> None:
        self._model = model
        self._config = config
        self._log = log
        self._previous_run = previous_run
        self._is_sweep_job = is_sweep_job
        self.splits, self.protocol = self._create_test_splits(data)
        self._is_fixed_split = self.protocol == "fixed_split"
        self.data = self.splits[0].train if self._is_fixed_split else data
        if isinstance(data, Network) and self.splits and not self._is_fixed_split:
            training_network: Any = self.splits[0].train
            self.data = copy.copy(data)  # the saved model answers the question that was tested, such as a forecast
            self.data.prediction_target = training_network.prediction_target
        self.has_final_fit = False
        should_validate = is_sweep_job if config.validate == "auto" else config.validate
        self.validation_splits = self._create_validation_splits() if should_validate else []

    def _create_test_splits(self, data: LinkSet | Network) -> NamedSplits:
        previous_run = self._previous_run
        if previous_run is None:
            return create_splits(self._config, data)
        options = self._config.protocol.get_given_values()
        if options.pop("name", "auto") != "auto" or options.keys() & _TEST_DATA_OPTIONS:
            named_splits = create_splits(self._config, data)
            validate_unseen(named_splits.splits, previous_run, named_splits.protocol)
            return named_splits
        if splits := split_new_data(data, previous_run, self._config.seed, options):
            return NamedSplits(splits, NEW_LINKS_PROTOCOL)
        if isinstance(previous_run.model, Completer) and not previous_run.model.training_links.link_count:
            reason = f"the release that saved {previous_run.path} did not record them"
        else:
            reason = "too few are known to be new"
        line = f"A warm start is tested only on links that the earlier model was not fitted on, and {reason}."
        self._log.add_sections(Section("No test", [line], terminal_row_count=1))
        return NamedSplits([], "none")

    def _create_validation_splits(self) -> Splits:
        """Return none for a fixed split, whose validation pairs are scored by the tested fit."""
        test_split = self.splits[0] if self.splits else None
        if isinstance(test_split, PairSplit) and test_split.validation is not None:
            return []
        if self._is_fixed_split:
            raise LinkprobError(
                "A fixed split is validated, and its sweep is ranked, on given validation pairs. "
                f"Name their file with {format_setting('protocol.validation_path', 'FILE')}."
            )
        training_data = test_split.train if test_split else self.data
        if self._previous_run is None:
            return create_validation_splits(self._config, training_data, self.protocol)
        max_given = self._config.protocol.max_given
        options = {} if max_given is None else {"max_given": max_given}
        if splits := split_new_data(training_data, self._previous_run, get_validation_seed(self._config), options):
            return splits
        raise LinkprobError(f"Too few links are new to validate a warm start. Use {format_setting('validate', False)}.")

    def _evaluate(self, model: Model, splits: Splits, **options: Any) -> Evaluation:
        warm_start = False if self._previous_run is None else self._previous_run.model
        return evaluate(model, splits, warm_start=warm_start, **options)

    @property
    def _has_warm_refit(self) -> bool:
        if self._previous_run or self._is_fixed_split or not self._config.refit or len(self.splits) != 1:
            return False
        training_size = _count_links(self.splits[0].train)
        lacks_little = training_size >= math.floor((1 - MAX_WARM_REFIT_FRACTION) * _count_links(self.data))
        return lacks_little and self._model.refit_start is not None

    def _test_model(self, start_path: Path, **options: Any) -> Evaluation:
        """A fixed split trains on all the data, so its tested fit is also the one to save."""
        is_final_fit = self._is_fixed_split and self._config.refit
        model = self._model if is_final_fit else self._model.clone()
        evaluation = self._evaluate(model, self.splits, in_place=is_final_fit or self._has_warm_refit, **options)
        self.has_final_fit = is_final_fit
        if self._has_warm_refit:
            model.save(start_path)
        return evaluation

    def _test_listed_probabilities(self, test: Evaluation, start_path: Path, **options: Any) -> Evaluation:
        test = evaluate_missing_links(self._model, self.data, self.splits, test, self._config.seed, **options)
        needs_this_fit = (
            self._has_warm_refit and self._model.refit_start == "removed_edges_fit" and self.protocol == "hidden_pairs"
        )
        fitted_model = test.reusable_fit
        if needs_this_fit and fitted_model is not None and fitted_model.missing_share <= MAX_WARM_REFIT_FRACTION:
            fitted_model.save(start_path)
        return test

    def load_refit_start(self, checkpoint_path: Path, identity: str) -> Model | None:
        """Return the model that the final fit starts from. A held-out fit is in a file, so that a run can resume."""
        if self._previous_run is not None:
            return self._previous_run.model
        start_path = _get_start_path(checkpoint_path, identity)
        return load(start_path, self._model.device) if start_path.is_file() else None

    @property
    def _tests_listed_probabilities(self) -> bool:
        """That test removes random edges, which the earlier model of a warm start has seen."""
        lists_probabilities = isinstance(self._model, Predictor) and self._model.gives_probabilities
        return lists_probabilities and not (self._is_sweep_job or self._is_fixed_split or self._previous_run)

    def evaluate_model(self, writer: TensorBoardWriter, checkpoint_path: Path, identity: str) -> dict[str, Evaluation]:
        """Return the evaluations by their keys in metrics.json. An interrupted run of `identity` resumes."""
        checkpoint = EvaluationCheckpoint(checkpoint_path, identity)

        def run_phase(phase: str, function: Callable[..., Evaluation], *arguments: object) -> Evaluation:
            with self._log.report_progress(writer, phase) as progress:
                compute = partial(function, *arguments, progress=progress, checkpoint=checkpoint_path)
                return checkpoint.get_or_compute(phase, compute)

        evaluations = {}
        if self.validation_splits:
            evaluations["validation"] = run_phase("validation_fit", self._evaluate, self._model, self.validation_splits)
        if self.splits:
            start_path = _get_start_path(checkpoint_path, identity)
            test = run_phase("training", self._test_model, start_path)
            if test.validation is not None:
                evaluations["validation"] = test.validation
            if self._tests_listed_probabilities:
                test = run_phase("calibration_fit", self._test_listed_probabilities, test, start_path)
            evaluations["test"] = test
            writer.add_test(test)
        if "validation" in evaluations:
            writer.add_metrics("validation", evaluations["validation"])
        return evaluations

    def compare_with_baseline(self, writer: TensorBoardWriter, model_name: str, test: Evaluation) -> BaselineTest:
        """Evaluate the baseline, and report `test` beside it."""
        baseline_name = get_task(self._model.task).select_baseline(self.splits[0].train)
        baseline = evaluate(create(baseline_name, device=self._model.device), self.splits)
        writer.add_metrics("simple_baseline", baseline)
        evaluations = {model_name: test, f"{baseline_name} (baseline)": baseline}
        paired_test = run_paired_test(test, baseline)
        summary = results.describe_baseline_test(paired_test, evaluations)
        section = results.build_baseline_section(evaluations, self.protocol)
        section.lines.insert(0, summary)
        self._log.add_sections(section)
        if confusion_counts := test.facts.get("confusion"):
            table = results.build_confusion_table(confusion_counts)
            self._log.add_sections(Section("Confusion table", table=table, terminal_row_count=2))
        self._log.add_sections(results.build_curves_section(evaluations))
        return BaselineTest(baseline_name, baseline, paired_test, summary)

"""Paired tests between evaluations on the same splits."""

from typing import Literal, NamedTuple

from linkprob.errors import LinkprobError
from linkprob.evaluation.result import Evaluation
from linkprob.metrics.paired_tests import SIGNIFICANCE_LEVEL, compute_paired_p_value


class PairedTest(NamedTuple):
    """A model against a reference model.

    Attributes:
        metric: The name of the main metric.
        difference: The model's value minus the reference's.
        p_value: Two-sided.
        method: The name of the test.
    """

    metric: str
    difference: float
    p_value: float
    method: str

    @property
    def outcome(self) -> Literal["better", "worse", "inconclusive"]:
        """How the model compares with the reference at the level 0.05."""
        if self.p_value >= SIGNIFICANCE_LEVEL:
            return "inconclusive"
        return "better" if self.difference > 0 else "worse"


def run_paired_test(result: Evaluation, reference: Evaluation) -> PairedTest:
    """Test whether two evaluations on the same splits differ in their main metric.

    The test is DeLong's for the AUC, and otherwise a paired t-test over the queries.
    """
    metric = result.main_metric
    sample_sizes = list(map(len, result.samples))
    if not sample_sizes or metric != reference.main_metric or sample_sizes != list(map(len, reference.samples)):
        raise LinkprobError("A paired test needs two results of linkprob.evaluate on the same splits.")
    differences = [first - second for first, second in zip(result.samples, reference.samples, strict=True)]
    return PairedTest(
        metric=metric,
        difference=result.values[metric] - reference.values[metric],
        p_value=compute_paired_p_value(differences),
        method="DeLong's test" if metric == "auc" else "paired t-test",
    )

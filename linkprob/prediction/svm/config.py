"""The hyperparameters of an SVM, and the paper's grids for them."""

from typing import NamedTuple

C_VALUES = (2e-5, 2e-3, 2e-1, 2e1, 2e3, 2e5)
WIDTHS = (200.0, 100.0, 50.0, 20.0, 10.0, 5.0, 2.0, 1.0, 0.5, 0.2)
METRICS = ("hinge", "accuracy", "balanced_accuracy", "auc", "average_precision")


class SVMConfig(NamedTuple):
    kernel: str
    C: float
    width: float
    class_weight: str | None

    @property
    def gamma(self) -> float:
        """The RBF kernel's parameter in scikit-learn."""
        return 1 / self.width**2

import numpy as np

from linkprob.evaluation.goodness_of_fit import Statistic
from linkprob.reporting.fit_check import describe_goodness_of_fit

FREQUENCIES = np.array([0.2, 0.4, 0.0, 0.4])
MATCH = Statistic(FREQUENCIES, np.tile(FREQUENCIES, (20, 1)))
STATISTICS = dict.fromkeys(["degree", "shared partners", "path length"], MATCH)


def test_matching_distributions_are_reproduced():
    verdict, *lines = describe_goodness_of_fit(STATISTICS)
    assert verdict.startswith("The model reproduces")
    assert [line.split(": ")[1].split()[0] for line in lines] == ["1.6", "1.2", "1.6", "2", "80"]


def test_a_mismatch_is_named_with_its_direction():
    clustered = MATCH._replace(observed=np.array([0, 0, 0, 1.0]))
    verdict, *lines = describe_goodness_of_fit(STATISTICS | {"shared partners": clustered})
    assert "the model gives too few triangles." in verdict
    assert lines[2] == "Shared partners per edge: 3 observed, 1.6 to 1.6 simulated; the model gives too few triangles."

import pytest

import linkprob as lp
from linkprob.evaluation.significance import run_paired_test


def test_networks_are_compared_by_delongs_test_on_the_auc(network):
    splits = lp.split(network, fraction=0.4)
    first, second = (lp.evaluate(lp.create(name), splits) for name in ("jaccard", "preferential_attachment"))
    test = run_paired_test(first, second)
    assert (test.metric, test.method, test.outcome) == ("auc", "DeLong's test", "better")
    assert test.difference == pytest.approx(first.samples[0].mean() - second.samples[0].mean())
    assert run_paired_test(second, first) == test._replace(difference=-test.difference)


def test_results_on_other_splits_are_refused(links):
    results = [lp.evaluate(lp.create("popular"), lp.split(links, fraction=fraction)) for fraction in (0.1, 0.3)]
    with pytest.raises(lp.LinkprobError, match="same splits"):
        run_paired_test(*results)

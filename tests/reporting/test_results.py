import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scripted_models import ConstantCompleter, ConstantPredictor

import linkprob as lp
from linkprob.evaluation.calibration import evaluate_missing_links
from linkprob.evaluation.significance import run_paired_test
from linkprob.reporting import figures, results


@pytest.fixture(scope="module")
def outcomes(links):
    models = {"nan": ConstantCompleter(np.nan), "constant": ConstantCompleter()}
    models |= {name: lp.create(name) for name in ("counting", "cgraph")}
    return dict(lp.compare(models, lp.split(links, "kfold")))


def test_a_majority_can_be_starred(outcomes):
    table = results.comparison(outcomes, "title").table
    assert set(table.model[table["hits@10"].str.contains("*", regex=False)]) == {"counting", "cgraph"}


def test_a_failure_has_a_message_and_no_metrics(outcomes):
    section = results.comparison(outcomes, "title")
    assert "nan" not in section.table.model.tolist()
    assert section.lines[-1].startswith("nan failed: ConstantCompleter.forward returned NaN")


def test_only_failures_give_no_table(outcomes):
    assert results.comparison({"nan": outcomes["nan"]}, "title").table is None


def test_the_numeric_table_lists_the_best_first_and_failures_last(outcomes):
    table = results.build_comparison_table(outcomes).set_index("model")
    assert table.index[-2:].tolist() == ["constant", "nan"]
    assert table.mrr.dropna().is_monotonic_decreasing
    assert table.loc["cgraph", ["mrr", "mrr_low", "mrr_high"]].tolist() == list(outcomes["cgraph"].metrics["mrr"])
    assert table.error["nan"] == outcomes["nan"].message


def test_hit_curves_skip_failures_and_pass_through_the_hit_rates(outcomes):
    lines = figures.hit_curves(outcomes).axes[0].lines
    assert [line.get_label() for line in lines] == ["constant", "counting", "cgraph"]
    assert dict(lines[1].get_xydata())[10] == pytest.approx(100 * outcomes["counting"].values["hits@10"])


@pytest.mark.parametrize("build_section", [results.comparison, results.build_baseline_section])
def test_notes_and_cold_start_pairs_are_shown(build_section):
    network = lp.Network([(index, (index + 1) % 8) for index in range(8)], nodes=[8])
    test = pd.DataFrame([(0, 2, 1), (0, 3, 0), (0, 8, 1), (0, 99, 1)], columns=["source", "target", "label"])
    result = lp.evaluate(lp.create("jaccard"), lp.split(network, "test_file", test=test))
    text = " ".join(build_section({"first": result, "second": result}, "test_file").lines)
    assert text.count("Note: left out 1 test pairs with a node") == 1
    assert "Another 1 pairs, of which 1 are links" in text
    assert "intervals understate" in text


def test_the_calibration_plot_shows_the_test_of_the_listed_links(network):
    model = ConstantPredictor(1.0)
    splits = lp.split(network)
    result = evaluate_missing_links(model, network, splits, lp.evaluate(model, splits))
    panel = figures.plot_pair_curves({"constant": result}).axes[2]
    listed_probability = model.fit(network).missing_links(1).probability[0]
    np.testing.assert_allclose(panel.lines[0].get_xdata(), listed_probability)
    assert "without a random 10% of the edges" in results.build_curves_section({"constant": result}).lines[1]


def test_the_confusion_table_gives_row_percentages():
    table = results.build_confusion_table([[3, 1], [0, 0]])
    assert table.to_numpy().tolist() == [["link", "3 (75.0%)", "1 (25.0%)"], ["non-link", "0 (0.0%)", "0 (0.0%)"]]


def test_each_model_is_tested_against_the_best(outcomes):
    table = results.build_comparison_table(outcomes).set_index("model")
    best_name, *other_names, _ = table.index
    best_ranks = outcomes[best_name].ranks.compute_reciprocal_ranks()
    assert np.isnan(table.p_value[best_name])
    for name in other_names:
        expected = stats.ttest_rel(outcomes[name].ranks.compute_reciprocal_ranks(), best_ranks).pvalue
        assert table.p_value[name] == pytest.approx(expected, rel=1e-6, abs=0)
    assert table.adjusted_p_value["constant"] == 2 * table.p_value["constant"]


def test_the_comparison_names_the_models_that_tie_with_the_best(outcomes):
    section = results.comparison({"a": outcomes["cgraph"], "b": outcomes["cgraph"], "c": outcomes["constant"]}, "title")
    assert section.table["p vs best"].tolist() == ["best", "1.000", "< 0.001"]
    assert section.lines[-1].startswith("a has the best mrr, not significantly above b (")


@pytest.mark.parametrize(
    ("name", "baseline_name", "phrase"),
    [("cgraph", "constant", "beat"), ("constant", "cgraph", "lost to"), ("cgraph", "cgraph", "did not differ")],
)
def test_one_sentence_compares_a_model_with_its_baseline(outcomes, name, baseline_name, phrase):
    pair = {"model": outcomes[name], "baseline": outcomes[baseline_name]}
    assert results.describe_baseline_test(run_paired_test(*pair.values()), pair).startswith(f"model {phrase} ")


@pytest.mark.parametrize("build_section", [results.comparison, results.build_baseline_section])
def test_cold_start_entities_are_shown_apart(build_section, outcomes):
    unlinked = {"test_links": 7, "queries": 6, "mrr": 0.4321, "mrr_among_all": 0.1}
    result = dataclasses.replace(outcomes["cgraph"], facts=outcomes["cgraph"].facts | {"unlinked_entities": unlinked})
    baseline = dataclasses.replace(result, facts=result.facts | {"unlinked_entities": {"test_links": 7, "queries": 0}})
    section = build_section({"cgraph": result, "baseline": baseline}, "kfold")
    assert "In 7 test links the hidden member is a cold-start entity" in " ".join(section.lines)
    assert section.table.to_csv().count("0.432,") + section.table.to_csv().count("0.432\n") == 1

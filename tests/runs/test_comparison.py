import re
from pathlib import Path

import pandas as pd
import pytest
from run_helpers import read_files, read_metrics

from linkprob.completion.cooccurrence import Counting


def test_a_failed_model_leaves_the_other_results(cli):
    output = cli("compare models=[random,cgraph,ebs,popular] +settings.cgraph.type_weights.talk=2 output_dir=run")
    assert re.search("cgraph failed: .*type_weights needs a type", output)
    assert re.search(r"ebs .*\d\* ±", output)
    table = pd.read_csv("run/comparison.csv")
    assert table.model.tolist() == ["ebs", "popular", "random", "cgraph"]
    assert (table.mrr_low < table.mrr)[:3].all()
    assert "| ebs |" in Path("run/comparison.md").read_text("utf-8")
    assert Path("run/hit_curve.png").exists()
    assert "Traceback" in Path("run/cgraph.error.log").read_text("utf-8")


def test_networks_get_pair_and_rank_metrics(cli):
    cli("compare models=[katz,jaccard] data=simulation protocol=removed_edges output_dir=run")
    assert {"auc", "mrr", "hits@10"} <= read_metrics("run")["models"]["katz"].keys()


def test_an_overwrite_deletes_the_events_of_earlier_models(cli):
    Path("run").mkdir()
    Path("run/jaccard").write_text("the user's")
    cli("compare models=[katz,jaccard] data=karate output_dir=run")
    cli("compare models=[jaccard] data=karate output_dir=run overwrite=true")
    assert [path.parent.name for path in Path("run").rglob("events.*")] == ["jaccard-2"]
    assert Path("run/jaccard").read_text() == "the user's"


def test_an_interruption_keeps_the_results_so_far(cli, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Counting, "fit", interrupt)
    with pytest.raises(SystemExit, match="130"):
        cli("compare models=[popular,counting] output_dir=run")
    assert pd.read_csv("run/comparison.csv").model.tolist() == ["popular"]
    assert "metrics.json" not in read_files("run")

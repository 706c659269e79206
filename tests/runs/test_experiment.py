from pathlib import Path

import pandas as pd
import pytest
from run_helpers import write_baskets


def test_link_completion(cli):
    write_baskets("baskets.txt")
    Path("empty.txt").touch()
    Path("baskets.csv").write_text("the user's")
    output = cli("train experiment=link_completion experiment.models=[counting,ebs] experiment.folder=. output_dir=.")
    assert "empty: skipped" in output
    assert Path("baskets_hit_curve.png").exists()
    assert pd.read_csv("SimLink.csv").set_index("model")["hits@1"].to_dict() == {"ebs": 1, "counting": 0}
    assert Path("baskets.csv").read_text() == "the user's"
    with pytest.raises(SystemExit, match="its own input"):
        cli("train experiment=link_completion experiment.folder=. experiment.pattern=*.csv output_dir=. overwrite=true")


def test_compare_runs_an_experiment_too(cli):
    Path("empty.tsv").touch()
    cli("compare experiment=latent_mapping experiment.data=[] experiment.folder=. output_dir=run")
    assert pd.read_csv("run/empty.csv").columns.tolist() == ["error"]

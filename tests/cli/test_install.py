import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": "site"}
        process = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    run_python("-m", "build", "--no-isolation", "--outdir", ".", ROOT)
    run_python("-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", *tmp_path.glob("*.whl"))
    config_directory = run_python("-c", "from linkprob.registry import CONFIG_DIRECTORY; print(CONFIG_DIRECTORY)")
    assert str(tmp_path / "site") in config_directory
    assert "Saved in" in run_python("site/bin/linkprob", "train", "model=lpcm", "model.clusters=2", "data=karate")
    assert (tmp_path / "runs/lpcm-karate/report.html").exists()

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXPECTED = {
    "completing_links": ["image/png", "Explanation("],
    "mapping_a_network": ["image/png", "'stack': Estimate("],
    "your_own_model": ["image/png", "Leaderboard", "linkprob train model=dot_product model.dim=", "source"],
}


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_notebook_runs(path, tmp_path):
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert all(text in outputs for text in EXPECTED[path.stem]) and "Failed" not in outputs

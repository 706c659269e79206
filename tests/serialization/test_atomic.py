import errno
import os
from pathlib import Path

import pytest

import linkprob as lp


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), lp.LinkprobError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failed_save_leaves_the_old_file(error, expected_type, tmp_path, links, monkeypatch):
    path = tmp_path / "model.safetensors"
    path.write_text("old")

    def write_partially(self, content):
        with self.open("wb") as file:
            file.write(content[:100])
        raise error

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(expected_type):
        lp.create("counting").fit(links).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"

import subprocess
import sys
import threading

import numpy as np
import pytest
from scripted_models import ConstantPredictor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import linkprob as lp
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.training.progress import ProgressEvent, ignore_progress


def read_events(directory):
    return EventAccumulator(str(directory)).Reload()


def test_steps_continue_over_folds_and_are_readable_before_closing(tmp_path):
    with TensorBoardWriter(tmp_path) as writer:
        progress = writer.watch("training", ignore_progress)
        for step in (1, 2, 1, 2):
            progress(ProgressEvent("descent", step, metrics={"loss": step / 2}))
        scalars = read_events(tmp_path).Scalars("training/descent/loss")
    assert [(scalar.step, scalar.value) for scalar in scalars] == [(1, 0.5), (2, 1), (3, 0.5), (4, 1)]


@pytest.mark.parametrize("value", [0.0, np.inf])
def test_a_test_logs_its_metrics(value, network, tmp_path):
    result = lp.evaluate(ConstantPredictor(value), lp.split(network, "removed_edges"))
    with TensorBoardWriter(tmp_path) as writer:
        writer.add_test(result)
    events = read_events(tmp_path)
    assert {name: events.Scalars(f"held_out/{name}")[0].value for name in result.values} == pytest.approx(result.values)
    assert events.Histograms("held_out/log10_rank")[0].histogram_value.num == result.facts["queries"]


def test_the_projector_gets_a_row_for_each_node(tmp_path):
    network = lp.Network([("a\tb", " "), (" ", "c"), ("c", "d")])
    model = lp.create("lpcm", clusters=1, starts=1, max_steps=10).fit(network)
    with TensorBoardWriter(tmp_path) as writer:
        writer.add_positions(model)
    metadata = (tmp_path / "00000/positions/metadata.tsv").read_text().splitlines()
    assert metadata == ["name\tgroup", "a b\tgroup 1", "(blank)\tgroup 1", "c\tgroup 1", "d\tgroup 1"]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "00000/positions/tensors.tsv")[:, :2], model.positions.cpu())


def test_a_write_error_is_raised_in_the_calling_thread(tmp_path):
    pytest.importorskip("resource")
    # The limit on file size applies to a whole process, so the writer gets its own.
    script = """
import resource, sys
from pathlib import Path
from linkprob.errors import LinkprobError
from linkprob.reporting.event_file import EventFile, Summary
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
event_file = EventFile(Path(sys.argv[1]))
try:
    for step in range(5000):
        event_file.add_summary(Summary(), step)
except LinkprobError as error:
    print(error)
"""
    process = subprocess.run([sys.executable, "-B", "-c", script, tmp_path], capture_output=True, text=True, timeout=60)
    assert process.stdout.startswith(f"Cannot write {tmp_path}")
    assert "Traceback" not in process.stderr


def test_the_writer_starts_no_thread(tmp_path):
    threads = threading.enumerate()
    with TensorBoardWriter(tmp_path):
        assert threading.enumerate() == threads


def test_an_unwritable_directory_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(lp.LinkprobError, match="Cannot write"):
        TensorBoardWriter(tmp_path / "file" / "run")

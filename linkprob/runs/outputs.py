"""What training runs, comparisons and experiments have in common: an identity and a report."""

import shlex
from collections.abc import Sequence

from linkprob.core.section import Section
from linkprob.reporting.html import write_html
from linkprob.runs.config import RunConfig
from linkprob.runs.directory import RunDirectory, slugify
from linkprob.runs.manifest import REPORT_FILE
from linkprob.serialization.atomic import write_bytes
from linkprob.serialization.fingerprint import compute_fingerprint

# These do not change a run's results. A model's identity has the device type.
_KEYS_OUTSIDE_IDENTITY = ("output_dir", "overwrite", "device", "optimise")


def compute_run_identity(config: RunConfig, *inputs: object) -> str:
    """Return a hash of the settings and of `inputs`: the models' identities, the data and the splits."""
    settings = {key: value for key, value in config.to_dict().items() if key not in _KEYS_OUTSIDE_IDENTITY}
    return compute_fingerprint(settings, *inputs)


def write_report(directory: RunDirectory, title: str, sections: Sequence[Section]) -> None:
    """Write report.html, and each of its pictures as a PNG file."""
    for section in sections:
        for name, picture in section.pictures.items():
            write_bytes(directory.get_file_path(f"{slugify(name)}.png"), picture)
    write_html(directory.get_file_path(REPORT_FILE), title, sections)


def build_files_section(directory: RunDirectory) -> Section:
    lines = [
        ", ".join(directory.file_names),
        f"Open {directory.path / REPORT_FILE}, or run tensorboard --logdir {shlex.quote(str(directory.path))}",
    ]
    return Section(f"Saved in {directory.path}", lines, terminal_row_count=1)

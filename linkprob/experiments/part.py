"""What an experiment yields for one data set."""

from typing import NamedTuple

lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.errors import LinkprobError


class Part(NamedTuple):
    name: str
    sections: list[Section]
    numbers: pd.DataFrame  # the unformatted results


def build_skipped_part(name: str, error: LinkprobError) -> Part:
    """Report a data set that could not be read or split, so that the others still run."""
    section = Section(f"{name}: skipped", str(error).splitlines(), terminal_row_count=1)
    return Part(name, [section], pd.DataFrame({"error": [str(error)]}))

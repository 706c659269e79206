import sys
import unicodedata

import pandas as pd

from linkprob.core.section import Section
from linkprob.reporting.terminal import display_progress, print_sections, sanitize_text
from linkprob.training.progress import ProgressEvent

UNSAFE_NAME = "a\x1b[2J\x9b\u202e\u2066b"
SANITIZED_NAME = "a [2J   b"


def test_no_control_character_survives():
    text = sanitize_text("".join(map(chr, range(sys.maxunicode // 16))))
    explicit_directions = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, text))
    assert not explicit_directions & set(map(unicodedata.bidirectional, text))


def test_other_scripts_are_unchanged():
    text = "NF-κB 東京 שלום می\u200cخواهم"
    assert sanitize_text(text) == text


def test_every_part_of_a_section_is_sanitized(capsys):
    table = pd.DataFrame({UNSAFE_NAME: [UNSAFE_NAME]})
    print_sections([Section(UNSAFE_NAME, [UNSAFE_NAME], table, terminal_row_count=1)])
    assert capsys.readouterr().out.count(SANITIZED_NAME) == 4


def test_a_log_gets_one_sanitized_line_for_each_stage(capsys):
    with display_progress("fit") as progress:
        for step in range(3):
            progress(ProgressEvent(UNSAFE_NAME, step, 3, {"loss": 1.0}))
    assert capsys.readouterr().err == f"fit: {SANITIZED_NAME}\n"

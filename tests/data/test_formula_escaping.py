from itertools import product

import pytest

from linkprob.data.formula_escaping import escape_formula, unescape_formula

SHORT_TEXTS = ["".join(characters) for length in range(5) for characters in product("'=@-+ 1a", repeat=length)]


@pytest.mark.parametrize("text", ["@user", "=1+1", "+44", "-x", "-1+1", " =A1", "\t=A1", "'@user", "-1\n=A1"])
def test_formula_gets_an_apostrophe(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "ada", "'t Hart", "'", "-5", "-0.25", "-1e-05", "'-5", "a=b"])
def test_other_text_is_unchanged_in_both_directions(text):
    assert escape_formula(text) == text
    assert unescape_formula(text) == text


def test_every_short_text_round_trips():
    assert [unescape_formula(escape_formula(text)) for text in SHORT_TEXTS] == SHORT_TEXTS

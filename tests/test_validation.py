import pytest

import linkprob as lp
from linkprob.errors import format_setting, use_setting_formatter


def test_python_spelling_is_a_keyword_argument():
    assert format_setting("data.time", "COLUMN") == "time='COLUMN'"
    assert format_setting("data.directed", False) == "directed=False"
    assert format_setting("data.time") == "time"


def test_error_names_the_parameter():
    with pytest.raises(lp.LinkprobError, match=r"^dim must be auto or an integer of at least 1; got 0\.$"):
        lp.create("lpcm", dim=0)


def test_formatter_receives_the_qualified_name():
    with use_setting_formatter(lambda name, value: name), pytest.raises(lp.LinkprobError, match=r"^model\.dim must"):
        lp.create("lpcm", dim=0)

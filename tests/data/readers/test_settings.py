import pytest

import linkprob as lp
from linkprob.data.readers.settings import format_remedy
from linkprob.errors import use_setting_formatter


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("a.csv", "a,b,c\nb,c\n", {"sheet": "one"}),
        ("a.csv", "order,item\n1,a\n1,b\n", {"entity": "item", "layout": "lines"}),
        ("a.bib", "@article{a, author={A B and C D}}", {"entity": "author"}),
        ("a.gmt", "set\tna\ta\tb\n", {"members": 3}),
        ("a.json", '{"incidences": []}', {"link": "edge"}),
    ],
)
def test_an_inapplicable_link_setting_is_an_error(name, text, settings, read_links):
    with pytest.raises(lp.LinkprobError, match=f"{next(iter(settings))}=.* does not apply"):
        read_links(text, name, **settings)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("a.net", "*Vertices 2\n*Edges\n1 2\n", {"source": 1}),
        ("a.net", "*Vertices 2\n*Edges\n1 2\n", {"weight": "w"}),
        ("a.csv", ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", {"time": "year"}),
        ("a.csv", "a,b,c\nb,c\n", {"directed": True, "layout": "links"}),
    ],
)
def test_an_inapplicable_network_setting_is_an_error(name, text, settings, read_network):
    with pytest.raises(lp.LinkprobError, match=f"{next(iter(settings))}=.* does not apply"):
        read_network(text, name, **settings)


def test_a_remedy_has_both_spellings_in_python():
    assert format_remedy(link=[1, 2], time=False) == "link=[1, 2], time=False (data.link=[1,2] data.time=false)"


def test_a_remedy_has_one_spelling_on_the_command_line():
    with use_setting_formatter(lambda name, value: f"{name}={value}"):
        assert format_remedy(source=2, target=3) == "data.source=2 data.target=3"

import pandas as pd
from bs4 import BeautifulSoup

from linkprob.core.section import Section
from linkprob.reporting.html import write_html

MARKUP = '"></script><i>x</i>'


def test_markup_stays_text_in_every_part_of_a_page(tmp_path):
    section = Section(MARKUP, [MARKUP], pd.DataFrame({MARKUP: [MARKUP]}), pictures={MARKUP: b""})
    write_html(tmp_path / "report.html", MARKUP, [section])
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert [page.find(tag).text for tag in ("title", "h1", "h2", "p", "th", "td")] == [MARKUP] * 6
    assert page.img["alt"] == MARKUP

from datetime import date

import pytest

import linkprob as lp


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d", "%Y-%m-%dT00:00:00Z"],
)
def test_date_spellings(spelling, read_links):
    days = [date(2020, 1, 2), date(2020, 3, 25)]
    rows = [f"{row}\t{name}\t{day:{spelling}}\tsale" for row, day in enumerate(days) for name in "ab"]
    links = read_links("\n".join(["link\tentity\tdate\ttype", *rows]))
    assert links.times.tolist() == [(day - date(1970, 1, 1)).days for day in days]
    assert links.types.tolist() == ["sale", "sale"]


def test_day_and_month_are_never_guessed(read_links):
    text = "link,entity,date\n1,a,01/02/2020\n1,b,01/02/2020\n"
    with pytest.raises(lp.LinkprobError, match=r"line 2.*day_first"):
        read_links(text)
    assert read_links(text, day_first=True).times - read_links(text, day_first=False).times == 30

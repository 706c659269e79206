import datetime

import numpy as np
import pandas as pd
import pytest

import linkprob as lp

DATES = pd.date_range("2024-01-01", periods=6)
PAIRS = [(index, index + 1) for index in range(6)]
LINKS = lp.LinkSet(PAIRS, times=DATES)


@pytest.mark.parametrize(
    "cutoff",
    ["2024-01-05", "2024-01-04 12:00", "2024-01-05T01:00+01:00", datetime.date(2024, 1, 5), DATES[4], DATES.values[4]],
)
def test_links_from_the_cutoff_on_are_held_out(cutoff):
    (split,) = lp.split(LINKS, "chronological", cutoff=cutoff)
    assert list(split.train) == PAIRS[:4]
    assert len(split.hidden) == 2


def test_a_number_cuts_the_edges_of_a_network():
    (split,) = lp.split(lp.Network(PAIRS, times=np.arange(2000, 2006)), "chronological", cutoff=2004)
    assert split.train.edges == PAIRS[:4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": 2024}, "no training data.*from 2024-01-01 to 2024-01-06"),
        ({"cutoff": "2025-01-01"}, "no test data"),
        ({"cutoff": "01/05/2024"}, "ISO date"),
        ({"cutoff": "2024-01-05", "fraction": 0.2}, "not both"),
    ],
)
def test_invalid_cutoffs_are_refused(options, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.split(LINKS, "chronological", **options)

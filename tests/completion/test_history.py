from collections import Counter

import numpy as np
import pandas as pd
import pytest
from completion_helpers import make_random_links

import linkprob as lp

ROWS = make_random_links(0)
CUSTOMERS = np.random.default_rng(0).choice(["ada", "bo", "cy", None], len(ROWS))


@pytest.mark.parametrize("customer", ["ada", "bo", "unseen", None])
@pytest.mark.parametrize(("column", "settings"), [("CustomerID", {}), ("till", {"column": "till"})])
def test_ranking_is_by_own_count_and_then_by_popularity(customer, column, settings):
    model = lp.create("history", **settings).fit(lp.LinkSet(ROWS, context=pd.DataFrame({column: CUSTOMERS})))
    own_rows = [row for row, name in zip(ROWS, CUSTOMERS, strict=True) if name and name == customer]
    own_counts = Counter(member for row in own_rows for member in set(row))
    expected = sorted(model.entities, key=lambda entity: -own_counts[entity])
    assert model.complete([], k=100, context={column: customer}).entity.tolist() == expected


def test_a_column_that_the_links_lack_is_refused():
    with pytest.raises(lp.LinkprobError, match="column must be one of auto; got 'till'"):
        lp.create("history", column="till").fit(lp.LinkSet(ROWS))

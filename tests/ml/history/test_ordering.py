"""Putting events in order by whose they are, and then by time."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ml.history.asof import by_owner_and_time


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 4))))
def test_the_order_is_that_of_lexsort_with_ties_and_with_no_owner(events):
    owner, at = np.array(events, int).reshape(-1, 2).T
    at = at.astype("datetime64[us]")
    assert by_owner_and_time(owner, at).tolist() == np.lexsort((at, owner)).tolist()

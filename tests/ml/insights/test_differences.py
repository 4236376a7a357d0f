"""Differences between two sets of rides, whose intervals count passengers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.insights.differences import difference_of_means, difference_of_totals, means_by_group


@pytest.mark.slow
def test_intervals_hold_though_a_few_passengers_take_most_rides():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        passenger = pd.Series(np.repeat(np.arange(200), random.lognormal(1, 1.2, 200).astype(int)))
        is_after = random.random(len(passenger)) < random.beta(0.3, 0.3, 200)[passenger]
        stars = random.normal(0, 0.5, 200)[passenger] + random.normal(0, 0.5, len(passenger))
        found = [difference_of_means(stars, is_after, passenger), difference_of_totals(stars**0, is_after, passenger)]
        covered.append([each.low <= 0 <= each.high for each in found])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.03)


@given(st.lists(st.tuples(st.integers(1, 5), st.booleans(), st.integers(0, 5)), min_size=1, max_size=30))
def test_repeating_every_rating_adds_no_evidence(rows):
    once, thrice = (pd.DataFrame(rows * copies) for copies in (1, 3))
    found = [vars(difference_of_means(frame[0], frame[1], frame[2])) for frame in (once, thrice)]
    assert found[1] == pytest.approx(found[0])


def test_a_group_of_one_passenger_has_no_margin():
    values, groups = pd.Series([4, 5, 3, 5, np.nan]), pd.Series(list("aabbb"))
    found = means_by_group(values, groups, pd.Series(["ann", "ann", "ann", None, "bob"]))
    assert found["mean"].tolist() == [4.5, 4]
    assert found["margin"].isna().tolist() == [True, False]

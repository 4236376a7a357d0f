"""The linear model finds planted effects, and reads its terms as `np.interp` would."""

import numpy as np
from scipy.special import expit

from ml.rating.linear_model import LinearModel, LinearTerm


def test_a_planted_slope_is_found_in_both_outputs():
    random = np.random.default_rng(0)
    table = random.uniform(-1, 1, (4000, 3)).astype(np.float32)
    rating, odds = 4 - table[:, 1] / 2, 2 * table[:, 1] - 2
    targets = np.column_stack([random.normal(rating, 0.5), random.random(4000) < expit(odds)])
    found = LinearModel.fit(table, [False] * 3, targets).outputs(table)
    assert np.abs(found[:, 0] - rating).mean() < 0.03
    assert np.abs(found[:, 1] - odds).mean() < 0.15


def test_a_term_is_straight_between_its_knots_and_level_outside():
    term = LinearTerm(column=0, knots=[-1, 0.5, 4], heights=[[1, 0], [-2, 3], [5, 3], [7, 9]])
    values = np.array([-np.inf, -3, -1, 0, 0.5, 2, 4, 1e30], np.float32)
    expected = [np.interp(values, term.knots, heights) for heights in np.array(term.heights[:-1]).T]
    np.testing.assert_allclose(term.read(values).T, expected, atol=1e-12)
    assert term.read(np.array([np.nan], np.float32)).tolist() == [[7, 9]]

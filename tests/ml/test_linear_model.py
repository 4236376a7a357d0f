"""The linear model's short cuts give what the plain ways do."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from ml.rating.linear_model import LinearTerm
from ml.rating.logistic import tuned_logistic


@pytest.mark.parametrize("signal", [0.15, 1])
def test_one_descent_finds_what_a_grid_search_does(signal):
    random, strengths = np.random.default_rng(0), np.logspace(-3.5, -0.5, 4)
    design = random.normal(2, 1, (600, 12)) @ np.triu(np.ones((12, 12))) / 2
    design[:, 3] = 0
    label = (random.random(600) < expit(signal * (design[:, 5] - 6) - 2)).astype(float)
    search = GridSearchCV(LogisticRegression(tol=1e-8, max_iter=999), {"C": strengths}, scoring="neg_log_loss", cv=4)
    weights, intercept = tuned_logistic(design, label, strengths, 4)
    assert design @ weights + intercept == pytest.approx(search.fit(design, label).decision_function(design), abs=0.005)


def test_a_term_is_straight_between_its_knots_and_level_outside():
    term = LinearTerm(column=0, knots=[-1, 0.5, 4], heights=[[1, 0], [-2, 3], [5, 3], [7, 9]])
    values = np.array([-np.inf, -3, -1, 0, 0.5, 2, 4, 1e30], np.float32)
    expected = [np.interp(values, term.knots, heights) for heights in np.array(term.heights[:-1]).T]
    np.testing.assert_allclose(term.read(values).T, expected, atol=1e-12)
    assert term.read(np.array([np.nan], np.float32)).tolist() == [[7, 9]]

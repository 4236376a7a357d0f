"""The default settings on a real fleet. benchmarks/accuracy.py repeats this over cuts and seeds, for every model."""

import pytest

from ridegraph import Workspace


@pytest.fixture(scope="module")
def lima(real_data, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("lima"))
    workspace.load(real_data / "lima" / "rides.csv", mapping={"rating": "driver_score"})
    return workspace


def test_best_keeps_up_with_lightgbm_beats_the_shrunk_means_and_finds_unhappy_rides(lima):
    result = lima.compare(models=["best", "lightgbm", "bias"], cuts=3, seeds=1)
    best, lightgbm, bias = result.rows
    assert best["mse"] <= 1.02 * lightgbm["mse"]
    assert best["mse"] < bias["mse"]
    assert best["unhappy_lift"] >= 2.5
    assert best["unhappy_brier"] < result.details["unhappy_brier_of_mean"]
    assert not result.warnings


def test_phine_alone_beats_the_mean_by_the_promised_margin(lima):
    result = lima.compare(models=["phine"], seeds=1)
    assert result.details["test_rides"] == 856
    assert result.rows[0]["mse_ratio"] <= 0.88
    assert result.rows[0]["mse"] <= result.details["mse_of_bias"]

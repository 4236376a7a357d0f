import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from ml.history.data import RideData
from ml.phine.config import MODELS, PhineConfig
from ml.promotion.gate import paired_test
from ml.rating.blend import Blend
from ml.rating.evaluation.comparison import ModelTrial
from ml.rating.evaluation.held_out import held_out_metrics, reliability
from ml.rating.evaluation.studies import select_patterns
from ml.rating.split import split_by_passenger, split_by_time
from ridegraph import InputError, Workspace
from ridegraph.cli.commands.models import MODEL_NAMES
from tests.samples import CO_RIDERS, QUICK, printed, quick_workspace, random_rides, save, snapshot, write


def ride_data(rides):
    rides = rides.assign(began=rides["start_at"], rated_at=pd.NaT)
    return RideData(rides, rides.iloc[:0], rides.iloc[:0], {}, rides.iloc[:0].assign(at=rides["began"]))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    workspace = quick_workspace(
        folder / "workspace",
        QUICK.replace("max_epochs = 3", "max_epochs = 1").replace("warm_up_steps = 10", "warm_up_steps = 2"),
    )
    rides = random_rides(500)
    workspace.load(save(folder, rides.assign(rating=rides["rating"].clip(lower=np.where(rides.index % 40, 4, 1)))))
    return workspace


@pytest.mark.slow
def test_with_shuffled_ratings_no_model_beats_the_mean(city, tmp_path):
    rides = pd.read_csv(city["rides"])
    stars = np.random.default_rng(0).choice(rides["rating"].dropna(), len(rides))
    workspace = quick_workspace(tmp_path / "workspace", QUICK.replace("members = 2", "members = 1"))
    workspace.load(save(tmp_path, rides.assign(rating=stars)))
    workspace.query("RETURN 1")  # builds the graph, which is all that `compare` may add besides its result
    files = snapshot(workspace.path)
    result = workspace.compare(seeds=1)
    table = result.to_frame().set_index("model")
    assert ", ".join(table.index) == ", ".join(MODELS) == MODEL_NAMES
    assert table.loc["mean", "mse_ratio"] == pytest.approx(1)
    assert table.loc["bias", "mse"] == pytest.approx(result.details["mse_of_bias"])
    assert table["mse_ratio"].min() > 0.99
    assert table["mse"].nunique() == len(MODELS)
    assert {name: content for name, content in snapshot(workspace.path).items() if "comparisons" not in name} == files


def test_compare_measures_what_train_does_and_shows_the_spread(trained, tmp_path):
    metrics = json.loads(next(trained.path.glob("runs/*/run.json")).read_text())["metrics"]
    (row,) = trained.compare(models="best", seeds=1).rows
    shared = row.keys() & metrics.keys()
    assert {"mse", "mse_below_five", "mse_never_rated", "mse_reweighted", "unhappy_average_precision"} <= shared
    assert {name: row[name] for name in shared} == pytest.approx({name: metrics[name] for name in shared})

    flags = ["--model", "lightgbm", "--model", "mean", "--seeds", 2, "--split", "passenger", "--unhappy-stars", 4]
    result = json.loads(printed("compare", *flags, "--workspace", trained.path, "--json", "--out", tmp_path / "t.csv"))
    assert [row["mse_sd"] > 0 for row in result["rows"]] == [True, False]
    assert [row["p_value"] is None for row in result["rows"]] == [
        row["model"] == result["best"] for row in result["rows"]
    ]
    assert result["details"]["unhappy_stars"] == 4
    assert list(pd.read_csv(tmp_path / "t.csv")["model"]) == ["lightgbm", "mean"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["xgboost"]}, "no model 'xgboost'"),
        ({"split": "random"}, "time, passenger"),
        ({"split": "passenger", "cuts": 2}, "Leave one of them out"),
        ({"seeds": 0}, "whole number"),
        ({"cuts": 40}, "fewer --cuts"),
        ({"unhappy_stars": 5}, "--unhappy-stars"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(small, options, message):
    with pytest.raises(InputError, match=message):
        small.compare(**options)


@pytest.mark.slow
@given(st.integers(0, 99), st.integers(1, 3))
def test_cuts_in_time_tile_the_latest_rides_and_look_only_back(seed, cuts):
    data = ride_data(random_rides(400, seed))
    splits = split_by_time(data, cuts=cuts)
    tested = pd.concat([split.test.rides for split in splits])
    assert list(tested.index) == list(range(400 - len(tested), 400))
    assert len(tested) == pytest.approx(80 if cuts == 1 else 120, abs=1)
    for split in splits:
        assert split.training.rides.index.max() < split.validation.rides.index.min()
        assert split.validation.rides.index.max() == split.history.rides.index.max() == split.test.rides.index.min() - 1


@pytest.mark.slow
@given(st.integers(0, 99))
def test_the_papers_split_tests_each_passengers_latest_fifth(seed):
    rides = random_rides(400, seed, passengers=20)
    split = split_by_passenger(ride_data(rides))
    parts = [part.rides.groupby("passenger_id")["start_at"] for part in (split.history, split.test)]
    assert (parts[0].max() < parts[1].min()).all()
    assert parts[1].size().equals(rides.groupby("passenger_id").size() // 5)
    assert sorted([*split.training.rides.index, *split.validation.rides.index]) == list(split.history.rides.index)


def test_the_paired_test_matches_a_cluster_robust_regression():
    random = np.random.default_rng(0)
    passengers = random.integers(30, size=300)
    differences = 0.2 + random.normal(size=30)[passengers] + random.normal(size=300)
    fit = sm.OLS(differences, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": passengers}, use_t=True)
    found = paired_test(pd.Series(differences), pd.Series(passengers))
    assert list(found.values()) == pytest.approx([fit.params[0], *fit.conf_int()[0], fit.pvalues[0]])


def test_figures_of_a_few_rides_by_hand():
    scored = pd.DataFrame(
        {
            "rating": [1, 5, 5, 4],
            "predicted_rating": [4, 4, 5, 4],
            "unhappy_probability": [0.5, 0.5, 0.1, 0.1],
            "prior_ratings": [0, 0, 3, 3],
            "new_driver": [False, True, False, False],
            "unrated_weight": [3, 3, 1, 1],
        }
    ).assign(mean_rating=4, bias_rating=4, mean_unhappy=0.25)
    expected = {"mse": 2.5, "mse_below_five": 4.5, "mse_new_drivers": 1, "mse_never_rated": 5, "mse_reweighted": 3.75}
    figures = held_out_metrics(scored, 3)
    assert {name: figures[name] for name in expected} == expected
    assert figures["unhappy_lift"] == 2  # the top ride ties with a happy one
    assert reliability(scored, 3)[["rides", "predicted", "observed"]].to_numpy().tolist() == [
        [2, 0.1, 0],
        [2, 0.5, 0.5],
    ]


def test_weights_make_the_rated_test_rides_stand_for_the_unrated_ones(_trained):
    run = next(_trained.path.glob("runs/*"))
    scored, test_from = pd.read_parquet(run / "evaluation.parquet"), json.loads((run / "run.json").read_text())
    cypher = "MATCH ()-[t:TOOK]->(r:Ride) WHERE t.rating IS NULL AND r.start_at >= $cut RETURN count(t)"
    unrated = _trained.query(cypher, parameters={"cut": pd.Timestamp(test_from["metrics"]["test_from"])}).rows[0][0]
    assert scored["unrated_weight"].sum() == pytest.approx(unrated, rel=0.02)
    assert scored.groupby(scored["prior_ratings"] > 0)["unrated_weight"].mean().is_monotonic_decreasing


def test_a_blend_stays_even_until_one_side_is_clearly_better():
    random = np.random.default_rng(0)
    truth = np.column_stack([random.uniform(2, 4, 2000), random.normal(-2, 1, 2000)])
    targets = np.column_stack([truth[:, 0] + random.normal(0, 0.5, 2000), random.random(2000) < expit(truth[:, 1])])
    close, other = (truth + random.normal(0, 0.1, truth.shape) for _ in range(2))
    useless = random.permutation(truth)
    assert Blend.choose(close, other, targets).tree_shares == (0.5, 0.5)
    assert max(Blend.choose(close, useless, targets).tree_shares) <= 0.25
    assert min(Blend.choose(useless, close, targets).tree_shares) >= 0.75


@pytest.mark.parametrize(("rides", "error_left"), [(20_000, (0, 0.1)), (30, (0.7, 1.2))])
def test_calibration_corrects_overconfidence_as_far_as_the_evidence_goes(rides, error_left):
    random = np.random.default_rng(0)
    odds = random.normal(-2.5, 0.8, rides)
    targets = np.column_stack([np.zeros(rides), random.random(rides) < expit(odds)])
    stated = np.column_stack([np.zeros(rides), 2 * odds + 3])
    fixed = Blend().calibrated(stated, targets).mix(stated, None)
    assert error_left[0] < np.abs(fixed[:, 1] - odds).mean() / np.abs(stated[:, 1] - odds).mean() < error_left[1]


def test_patterns_are_added_best_first_until_validation_stops_improving(small):
    gains = {"spatial": 0.1, "temporal": -0.1, "trajectory": 0.3, "preference": -0.2, "compatibility": -0.3}
    gains["request"] = 0.4  # it has no edges here, as every request became a ride, so it is never tried

    class Known:
        splits = ((None, small.hetero_data()),)

        def trial(self, title, model, pattern_mix=None, **settings):
            return ModelTrial([], 1 - sum(gains[name] * weight for name, weight in (pattern_mix or {}).items()), 0)

    variants, chosen = select_patterns(Known())
    assert len(variants) == 10
    assert variants[-1].name == "trajectory + spatial + temporal + preference + compatibility"
    assert chosen.name == "trajectory + spatial"


@pytest.mark.slow
def test_the_architecture_study_prints_settings_that_can_be_used(small):
    text = printed("study", "architecture", "--seeds", 1, "--workspace", small.path)
    assert [line.split()[:2] for line in text.splitlines() if " lstm " in line][-5:] == [
        [layers, "lstm"] for layers in ("none", "16", "32-16", "64-32-16", "128-64-32-16")
    ]
    config = PhineConfig(**tomllib.loads(text[text.index("[phine]") :])["phine"])
    assert f"chose: {config.combine}, layers {'-'.join(map(str, config.layers)) or 'none'}." in text


@pytest.mark.slow
def test_the_pattern_study_takes_in_a_users_own(small, tmp_path):
    workspace = Workspace(shutil.copytree(small.path, tmp_path / "workspace"))
    (workspace.path / "patterns").mkdir()
    write(workspace.path / "patterns", CO_RIDERS, "same-driver.cypher")
    result = workspace.study("patterns", seeds=1)
    table = result.to_frame().set_index("patterns")
    assert len(table) == 12
    assert table.loc["same-driver", "validation_mse"] != table.loc["none", "validation_mse"]
    assert table.loc[result.best, "difference"] == 0

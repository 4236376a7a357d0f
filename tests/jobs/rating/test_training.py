import json

import numpy as np
import pandas as pd
import pytest
import torch

from ml.phine.gradient_steps import GradientSteps
from ridegraph import InputError, InputWarning
from tests.samples import QUICK, quick_workspace, random_rides, save, snapshot, write


def summary(workspace, run):
    return json.loads((workspace.path / "runs" / run / "run.json").read_text())


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A training on rides whose ratings stop early, and the kind of each of its steps."""
    folder, rides, steps = tmp_path_factory.mktemp("watched"), random_rides(600), []
    rides.loc[400:, "rating"] = None
    settings = QUICK.replace("warm_up_steps = 10", "warm_up_steps = 2").replace("max_epochs = 3", "patience = 3")
    workspace = quick_workspace(folder / "workspace", settings.replace("members = 2", "members = 1"))
    workspace.load(save(folder, rides))

    def recorded(step):
        def record(*args):
            steps.append(step.__name__[0])
            return step(*args)

        return record

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rating", "pattern"):
            patch.setattr(GradientSteps, name, recorded(getattr(GradientSteps, name)))
        return workspace, workspace.train(model="phine"), steps


@pytest.mark.slow
def test_training_alternates_at_lambda_and_stops_early(watched):
    workspace, result, steps = watched
    assert "".join(steps).startswith("pp" + ("r" * 10 + "p") * 3)
    losses = summary(workspace, result.run)["losses"]
    best = np.argmin(losses["evaluation"]["validation"]) + 1
    assert len(losses["evaluation"]["validation"]) == best + 3
    assert result.metrics["epochs"] == len(losses["serving"]["rating"]) == best


def test_ratings_that_stop_early_move_the_cuts_and_say_so(watched):
    workspace, result, _ = watched
    assert "unevenly" in result.warnings[-1]
    assert result.metrics["test_rides"] == pytest.approx(workspace.status().rated / 5, abs=1)


def test_another_seed_gives_another_model_and_old_runs_stay_usable(trained):
    first, before, state = trained.status().run, trained.predict(), torch.random.get_rng_state()
    trained.train(seed=1)
    assert not trained.predict()["predicted_rating"].equals(before["predicted_rating"])
    pd.testing.assert_frame_equal(trained.predict(run=first), before, check_exact=True)
    assert torch.equal(torch.random.get_rng_state(), state)


def test_the_paper_preset_trains(trained):
    config = summary(trained, trained.train(preset="paper", model="phine").run)["config"]
    assert (config["batch_size"], config["output"], config["id_vectors"]) == (10_000, "sigmoid", False)
    # 5 x sigmoid starts at 2.5 for every ride, and a few steps move it a little towards the ratings.
    predicted = trained.predict()["predicted_rating"]
    assert predicted.min() > 2.5 and predicted.nunique() > len(predicted) / 2


@pytest.mark.parametrize("model", ["nobind", "lightgbm", "mean"])
def test_a_baseline_is_served_like_any_model_with_phines_embeddings(trained, model):
    result = trained.train(model=model, unhappy_stars=4)
    run = trained.path / "runs" / result.run
    assert (result.model, summary(trained, result.run)["config"]["unhappy_stars"]) == (model, 4)
    predicted = trained.predict(include_rated=True).drop(columns="driver_id")
    pd.testing.assert_frame_equal(predicted, pd.read_parquet(run / "predictions.parquet"))
    assert (trained.predict()["predicted_rating"].nunique() == 1) == (model == "mean")
    assert (trained.factors()["stars"].max() == 0) == (model == "mean")
    assert trained.embeddings("driver").drop(columns="id").std().min() > 0


def test_newcomers_and_new_places_are_scored_without_storing_them(trained, city, tmp_path):
    rides = pd.read_csv(city["rides"]).query("status == 'completed'").drop_duplicates("ride_id").tail(3)
    rides = rides.assign(ride_id=["a", "b", "c"], passenger_id=["new", None, "newer"], driver_id=["new", "new", None])
    rides = rides.assign(start_lat=45.3, end_lat=None, end_lon=None, payment="barter").drop(columns="surge")
    files = snapshot(trained.path)
    with pytest.warns(InputWarning, match="no values for surge"):
        scored = trained.predict(save(tmp_path, rides))
    assert list(scored["ride_id"]) == ["a", "b", "c"]
    assert scored["predicted_rating"].between(3.5, 5, inclusive="left").all()  # 5 would be a clipped prediction
    assert scored["unhappy_probability"].between(0, 1, inclusive="neither").all()
    assert list(scored["prior_ratings"]) == [0, 0, 0]
    assert snapshot(trained.path) == files


@pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")
def test_a_file_is_scored_like_the_stored_rides_whatever_its_ratings(trained, city, tmp_path):
    from_file = trained.predict(save(tmp_path, pd.read_csv(city["rides"]).assign(rating=1)))
    both = (from_file, trained.predict(include_rated=True))
    pd.testing.assert_frame_equal(*(scores.set_index(["ride_id", "passenger_id"]).sort_index() for scores in both))


@pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")
def test_scores_keep_the_files_order_and_reused_ids_keep_their_history(trained, city, tmp_path):
    rides = pd.read_csv(city["rides"]).query("status == 'completed'").drop_duplicates("ride_id")
    later = rides.tail(30)[::-1].assign(start_at=pd.date_range("2025-06-01 08:00", periods=30)[::-1], end_at=None)
    nameless = trained.predict(save(tmp_path, later.drop(columns="ride_id")))
    assert list(nameless["row"]) == list(range(2, 32))
    assert list(nameless["passenger_id"]) == list(later["passenger_id"])
    reused = trained.predict(save(tmp_path, later.assign(ride_id=rides["ride_id"].head(30).to_numpy())))
    assert nameless["prior_ratings"].sum() > 0
    assert list(reused["prior_ratings"]) == list(nameless["prior_ratings"])


def test_divergence_is_reported(trained):
    write(trained.path, "[phine]\nwarm_up_steps = 0\nlearning_rate = 1e30\n", "ridegraph.toml")
    with pytest.raises(InputError, match="diverged"):
        trained.train()


def test_the_same_seed_and_local_times_give_the_same_model_in_any_zone(_trained, city, tmp_path):
    zoned = quick_workspace(tmp_path / "zoned")
    zoned.load(city["rides"], timezone="America/Lima")
    for table in ("stops", "drivers"):
        zoned.load(city[table], table=table)
    assert zoned.train(seed=0).metrics == summary(_trained, _trained.status().run)["metrics"]
    pd.testing.assert_frame_equal(zoned.predict(), _trained.predict(), check_exact=True)


def test_a_run_keeps_its_own_grid(trained):
    before = trained.predict()
    write(trained.path, "[grid]\nmin_visits = 200\n", "ridegraph.toml")
    trained.rebuild(new_grid=True)
    pd.testing.assert_frame_equal(trained.predict(), before)


def test_a_run_without_ratings_explains_why_it_cannot_predict(trained):
    trained.train(embeddings_only=True)
    for asks in (trained.predict, trained.factors, trained.calls, trained.reliability):
        with pytest.raises(InputError, match="without ratings"):
            asks()
    assert len(trained.embeddings("spot")) == trained.status().spots


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_is_used_when_present_and_agrees_with_the_cpu(trained, city):
    assert trained.train().device.startswith("cuda")
    on_gpu, on_cpu = (trained.predict(city["rides"], device=device)["predicted_rating"] for device in ("cuda", "cpu"))
    assert np.allclose(on_gpu, on_cpu, atol=5e-3)

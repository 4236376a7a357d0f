"""Nothing after the cut may reach an evaluated prediction."""

import json
from dataclasses import fields

import pandas as pd
import pytest
import safetensors.torch
import torch

from ml.phine.joint_training import Trainer
from ridegraph import Workspace
from tests.samples import assert_same_graph, quick_workspace, save


def evaluated(workspace, run):
    return pd.read_parquet(workspace.path / "runs" / run / "evaluation.parquet")


def test_changing_ratings_after_the_cut_changes_no_evaluated_prediction(trained, city, tmp_path):
    first = trained.status().run
    test_from = json.loads((trained.path / "runs" / first / "run.json").read_text())["metrics"]["test_from"]
    rides = pd.read_csv(city["rides"]).dropna(subset="rating")
    later = rides[pd.to_datetime(rides["rated_at"]) >= test_from]
    changed = later.assign(rating=later["rating"] % 5 + 1)[["ride_id", "passenger_id", "rating"]]
    assert trained.load(save(tmp_path, changed)).updated == len(later)
    profiles = pd.read_csv(city["drivers"]).assign(as_of=test_from, car_class="premium", age=99)
    trained.load(save(tmp_path, profiles), table="drivers")

    before, after = evaluated(trained, first), evaluated(trained, trained.train().run)
    assert (before["rating"] != after["rating"]).all()
    pd.testing.assert_frame_equal(before.drop(columns="rating"), after.drop(columns="rating"), check_exact=True)


@pytest.mark.slow
def test_with_the_grid_fixed_later_rides_change_no_training_tensor(city, tmp_path, monkeypatch):
    rides, cut = pd.read_csv(city["rides"]), "2025-03-12"
    began = rides.groupby("ride_id")["start_at"].transform("min")
    workspace: Workspace = quick_workspace(tmp_path / "workspace")
    fit, seen = Trainer.fit, []

    def recording_fit(trainer, train, stop, progress, restraint_share):
        if not isinstance(stop, int) and restraint_share == 1:  # the evaluated model's first fit, not the refit
            tensors = [getattr(part.rides, field.name) for part in (train, stop) for field in fields(part.rides)]
            tensors += trainer._steps._node_codes.values()
            tensors += [encoder.own.weight.clone() for encoder in trainer._network.encoders.values()]
            seen.append([*tensors, train.rows, train.rating, stop.rows, stop.rating])
        return fit(trainer, train, stop, progress, restraint_share)

    monkeypatch.setattr(Trainer, "fit", recording_fit)
    graphs = []
    later = rides[began >= "2025-03-14"].assign(payment="voucher", new_column=range((began >= "2025-03-14").sum()))
    for part in (rides[began < "2025-03-14"], later):
        workspace.load(save(tmp_path, part))
        workspace.train(test_from=cut, model="phine")
        graphs.append(workspace.hetero_data(before=cut))
    assert_same_graph(*graphs)
    assert all(torch.equal(a, b) for a, b in zip(*seen, strict=True))


def test_the_embeddings_that_the_trees_get_know_no_rating(trained, city, tmp_path):
    first = trained.status().run
    rides = pd.read_csv(city["rides"]).dropna(subset="rating")
    trained.load(save(tmp_path, rides.assign(rating=6 - rides["rating"])[["ride_id", "passenger_id", "rating"]]))
    before, after = (
        safetensors.torch.load_file(trained.path / "runs" / run / "sketches.safetensors")
        for run in (first, trained.train().run)
    )
    assert before["passenger"].std() > 0
    assert all(torch.equal(before[entity], after[entity]) for entity in before)

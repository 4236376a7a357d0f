"""Three nights of a simulated city: the first models, a night with too little to judge by, and new models."""

import json
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from ml.intent import fitting as intent_fitting
from ml.phine.ensemble import new_network
from ml.rating import fitting
from ml.rating.warm_start import inherit
from ridegraph import InputError, Workspace
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.views.snapshot import Snapshot
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.runs import registry
from ridegraph.workspace.runs.rating_runs import Run
from tests.app.test_pages import labelled, opened, words
from tests.samples import QUICK, printed, quick_workspace, save, snapshot

SETTINGS = f"""{QUICK}
[train]
model = "phine"
[intent]
model = "embedding"
horizon = 12
max_epochs = 1
trees = 10
max_samples = 2000
[retrain]
settle_seconds = 0
min_ratings = 30
min_requests = 40
tolerance = 1
"""


@pytest.fixture(scope="module")
def story(city, tmp_path_factory):
    """With what each fit learned from: its rated rides, or its passengers in each LSTM's fold."""
    folder = tmp_path_factory.mktemp("nights")
    workspace, inbox = quick_workspace(folder / "workspace", SETTINGS), folder / "inbox"
    inbox.mkdir()
    rides = pd.read_csv(city["rides"], dtype="str").sort_values("start_at")
    cuts = rides["start_at"].iloc[[int(len(rides) * share) for share in (0.75, 0.76)]].tolist()
    parts = [part for _, part in rides.groupby(np.searchsorted(cuts, rides["start_at"], side="right"))]
    told = SimpleNamespace(workspace=workspace, inbox=inbox, parts=parts, nights=[], fits=[], folds=[], graphs=[])
    examples, new_lstm = fitting.examples, intent_fitting.IntentFitter._new_lstm

    def spy_on_ratings(model, past, data):
        told.fits[-1].append(set(data.rides.loc[data.rides["rating"].notna(), "ride_id"]))
        return examples(model, past, data)

    def spy_on_folds(self, fold, *labels):
        moments = self._split.training.moments[self._fold == fold]
        told.folds.append((fold, set(self._timeline.passengers[moments.who]), self._options.parent is not None))
        return new_lstm(self, fold, *labels)

    with (
        patch.object(fitting, "examples", spy_on_ratings),
        patch.object(intent_fitting.IntentFitter, "_new_lstm", spy_on_folds),
    ):
        for number, part in enumerate(parts):
            told.fits.append([])
            save(inbox, part, f"rides-{number}.csv")
            told.nights.append(workspace.retrain(inbox))
            told.graphs.append(workspace.query("MATCH (r:Ride) RETURN count(r), count(r.predicted_rating)").rows[0])
            if number == 0:
                told.first_run = snapshot(workspace.path / "runs" / told.nights[0].rating["run"])
                workspace.create_cohort("weekly", size=20, every=2)
                workspace.create_cohort("once", random=True, size=20)
            if number == 1:
                told.waiting = Workspace(shutil.copytree(workspace.path, folder / "waiting"))
    return told


@pytest.fixture
def copy(story, tmp_path):
    return Workspace(shutil.copytree(story.workspace.path, tmp_path / "copy"))


def run(workspace, name=None):
    folder = Folder(workspace.path)
    return Run.find(folder, folder.manifest(), name)


@pytest.mark.slow
def test_the_outcomes(story):
    for model in ("rating", "intent"):
        first, second, third = (getattr(night, model) for night in story.nights)
        assert [first["outcome"], second["outcome"], third["outcome"]] == ["promote", "wait", "promote"]
        assert first["run"] == second["run"] != third["run"] and third["warm_start"]
        assert story.workspace.runs().set_index("run").loc[third["run"], "parent"] == first["run"]
    assert story.fits[1] == []


def test_every_night_scores_every_ride_and_leaves_old_runs_as_they_are(story):
    assert all(rides == scored for rides, scored in story.graphs)
    assert story.graphs[0][0] < story.graphs[1][0] < story.graphs[2][0]
    given = story.waiting.predict(include_rated=True).drop(columns="driver_id")
    pd.testing.assert_frame_equal(run(story.waiting).table("predictions"), given)
    assert snapshot(story.workspace.path / "runs" / story.nights[0].rating["run"]) == story.first_run


def test_the_gate_uses_ratings_that_only_the_refit_learns(story):
    *before_the_gate, refit = [rides for night in story.fits for rides in night]
    gate = set(run(story.workspace).table("evaluation")["ride_id"])
    assert len(gate) >= 29 and gate <= refit
    assert not gate & set().union(*before_the_gate)
    assert before_the_gate[-1] & set(story.parts[2]["ride_id"])  # the candidate did learn from newer rides


def test_an_inherited_lstm_has_never_seen_the_other_fold(story):
    served = story.folds[2:]  # the first two were only evaluated
    assert [warm for *_, warm in served] == [False] * 2 + [True] * 4
    folds = [set().union(*(who for fold, who, _ in served if fold == number)) for number in (0, 1)]
    assert folds[0] and folds[1] and not folds[0] & folds[1]


def test_the_intent_gate_comes_after_all_that_the_serving_model_saw(story):
    first, _, third = (story.workspace.path / "runs" / night.intent["run"] for night in story.nights)
    seen_until = pd.Timestamp(json.loads((first / "run.json").read_text())["data"]["last_request_at"])
    assert pd.read_parquet(third / "evaluation.parquet")["at"].min() > seen_until


def test_a_warm_start_carries_each_nodes_vector_to_its_new_place(story):
    old, new = (
        RideScorer.open(Folder(story.workspace.path), print, story.nights[night].rating["run"], "cpu").model
        for night in (0, 2)
    )
    network = new_network(new.featuriser, new.config)
    inherit(network, new.featuriser, old)
    ids = old.featuriser.nodes["passenger"]
    rows = torch.tensor(new.featuriser.nodes["passenger"].get_indexer(ids))
    assert rows.tolist() != list(range(len(ids)))
    parent, drivers = old.networks.members[0], [len(model.featuriser.nodes["driver"]) for model in (old, new)]
    assert torch.equal(network.encoders["passenger"].own.weight[rows + 1], parent.encoders["passenger"].own.weight[1:])
    assert torch.equal(network.context.weight[rows + drivers[1]], parent.context.weight[drivers[0] :][: len(ids)])
    assert parent.output.weight.any() and not network.output.weight.any()


def test_embeddings_stay_comparable(story):
    old, new = (story.workspace.embeddings("spot", run=story.nights[night].rating["run"]) for night in (0, 2))
    old, new = (normalize(table.iloc[:, 1:] - table.iloc[:, 1:].mean()) for table in (old, new))
    assert (old * new).sum(axis=1).mean() > 0.7  # unrelated ones give 0


@pytest.mark.slow
def test_only_a_recurring_cohort_whose_day_has_come_gets_a_wave(story, copy):
    assert [[wave["name"] for wave in night.cohorts] for night in story.nights] == [[], [], ["weekly"]]
    wave = copy.cohort("weekly")
    assert (wave.wave, wave.run) == (2, story.nights[2].intent["run"])
    members = copy.query("MATCH (p:Passenger)-[:IN_COHORT]->(:Cohort {name: 'weekly'}) RETURN p.id").rows
    assert {row[0] for row in members} == set(wave.members["passenger_id"])
    printed("cohort", "repeat", "weekly", "--every", 0, "--workspace", copy.path)
    copy.repeat_cohort("once", 3)
    assert [copy.cohort(name).definition["every"] for name in ("weekly", "once")] == [None, 3]
    with pytest.raises(InputError, match="--every"):
        copy.repeat_cohort("once", -1)


@pytest.mark.slow
def test_rollback_promote_and_prune(story, copy):
    first, _, third = story.nights
    scores = "MATCH (:Passenger)-[t:TOOK]->(:Ride) RETURN sum(t.predicted_rating)"
    assert json.loads(printed("runs", "rollback", "--json", "--workspace", copy.path)) == {"run": first.rating["run"]}
    assert copy.query(scores).rows[0][0] == pytest.approx(copy.predict(include_rated=True)["predicted_rating"].sum())
    assert copy.status().intent_run == third.intent["run"]
    with pytest.raises(InputError, match="No earlier rating run"):
        copy.rollback()
    assert copy.rollback(intent=True) == first.intent["run"]
    again = copy.retrain(force=True)
    assert (again.rating["labels"], again.intent["labels"]) == (0, 0)
    with pytest.raises(InputError, match="no run"):
        copy.promote("../elsewhere")
    assert copy.promote(third.intent["run"]) == copy.status().intent_run

    assert copy.prune_runs(keep=0) == [third.rating["run"]]
    assert copy.prune_runs(keep=0) == []
    assert not (copy.path / "runs" / third.rating["run"]).exists()
    assert printed("runs", "list", "--workspace", copy.path).count("*") == 2


@given(st.lists(st.sampled_from(["train", "store", "rollback", "promote", "prune"]), max_size=25))
def test_no_order_of_commands_prunes_the_serving_run_or_the_one_before(steps):
    change = Transaction(None, Manifest(runs=["0"], rating_run="0"))
    for number, step in enumerate(steps, 1):
        serving, before = change.manifest.rating_run, registry.served_before(change.manifest, "rating")
        if step in ("train", "store"):
            change.update(runs=[*change.manifest.runs, str(number)])
        if step in ("train", "promote") and (name := change.manifest.runs[-(step == "train")]) != serving:
            registry.serve(change, name)
            assert registry.served_before(change.manifest, "rating") == serving
        if step == "rollback" and before:
            registry.serve(change, before, rolling_back=True)
        if step == "prune":
            registry.prune(change, 0, spared=())
            assert set(change.manifest.runs) == {serving, before} - {None}
        assert change.manifest.rating_run in change.manifest.runs


@pytest.mark.slow
def test_a_window_limits_what_is_learned(story, tmp_path):
    workspace = Workspace(shutil.copytree(story.waiting.path, tmp_path / "copy"))
    (workspace.path / "ridegraph.toml").write_text(f"{SETTINGS}intent = false\n")
    narrow = workspace.retrain(story.inbox, window=0.01)
    assert narrow.rating["outcome"] == "wait" and "Widen --window" in narrow.attention[-1]
    with patch.object(fitting, "examples", wraps=fitting.examples) as examples:
        night = workspace.retrain(window=10, force=True, cold=True)
    assert (night.rating["outcome"], night.rating["warm_start"]) == ("promote", False)
    rides = examples.call_args.args[2].rides
    assert 9 <= (rides["began"].max() - rides.loc[rides["rating"].notna(), "began"].min()).days <= 10
    assert (rides["began"].max() - rides["began"].min()).days > 12


@pytest.mark.slow
def test_forget_reaches_the_fresh_scores_and_the_reports(story, tmp_path):
    workspace = Workspace(shutil.copytree(story.waiting.path, tmp_path / "copy"))
    person = story.parts[1]["passenger_id"].iloc[0]
    (inbox := tmp_path / "inbox").mkdir()
    save(inbox, story.parts[1].assign(ride_id=lambda rows: "new " + rows["ride_id"], start_lat=person))
    assert person in workspace.retrain(inbox).attention[0]
    workspace.forget(person)
    assert person not in set(run(workspace).table("ride-factors")["passenger_id"])
    assert person not in repr(workspace.retrain_reports())


@pytest.mark.slow
def test_the_runs_page_tells_of_the_night(story):
    page = opened("runs", Snapshot(story.workspace.path))
    assert "Ratings: a new model was promoted" in words(page)
    for night in (2, 0):
        words(labelled(page.selectbox, "Details of").select(story.nights[night].intent["run"]).run())
    assert labelled(page.button, "Serve this run")

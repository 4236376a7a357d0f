"""The intent commands on a small simulated city, trained on the days before CUT."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ml.intent.features.events import Moments
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.model import IntentModel
from ridegraph import InputError, InputWarning, Workspace
from ridegraph.cli.main import app
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.jobs.data.forget.search import holding
from tests.jobs.intent.record import sources
from tests.samples import RIDES, quick_workspace, save, snapshot, write
from tests.workspace.stored.make import STORED

QUICK = """\
[intent]
horizon = 24
max_epochs = 1
sequence_length = 8
trees = 25
tree_learning_rate = 0.1
filter_loss = 0.05
"""
CUT = "2025-03-15 09:30:00"
DATED = {"rides": "requested_at", "queries": "at", "visits": "at", "weather": "at", "passengers": "as_of"}


@pytest.fixture(scope="module")
def tables(city):
    tables = {name: pd.read_csv(city[name]) for name in DATED}
    queries = tables["queries"].drop(columns="category")
    queries.loc[::100, "poi_id"] = "closed-down"
    return tables | {"queries": queries}


@pytest.fixture(scope="module")
def _served(city, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("intent")
    workspace = quick_workspace(folder / "workspace", QUICK)
    workspace.load(city["pois"], table="pois")
    for name, column in DATED.items():
        workspace.load(save(folder, tables[name][tables[name][column] < CUT]), table=name)
    return workspace, workspace.train_intent(model="blend")


@pytest.fixture
def result(_served):
    return _served[1]


@pytest.fixture
def served(_served, tmp_path):
    return Workspace(shutil.copytree(_served[0].path, tmp_path / "served"))


def run(workspace, *arguments, text=None):
    return CliRunner().invoke(app, ["intent", *map(str, arguments), "--workspace", str(workspace.path)], input=text)


@pytest.mark.slow
def test_training_reports_its_sources_filter_and_unmapped_queries(result, served):
    metrics = result.metrics
    assert metrics["sources"] == ["requests", "queries", "profiles", "visits", "weather"]
    assert metrics["auc"] > metrics["auc_of_recency"] + 0.03
    assert abs(metrics["mean_intent"] - metrics["rate"]) < 0.1
    unmapped = metrics["unmapped_queries"]
    assert unmapped["commonest"] == [{"query": "closed-down", "count": unmapped["unmapped"]}]
    assert any("'closed-down'" in warning and "--table pois" in warning for warning in result.warnings)

    test = pd.read_parquet(served.path / "runs" / result.run / "evaluation.parquet")
    out = test[test["filtered_out"]]
    assert metrics["filter"]["work_saved"] == len(out) / len(test) > 0
    assert metrics["filter"]["riders_lost"] == out["requested"].sum() / test["requested"].sum()
    assert 0 < out["intent"].min() <= out["intent"].max() < test["intent"].mean()
    assert json.loads((served.path / "runs" / result.run / "run.json").read_text())["horizon"] == 24


@pytest.mark.slow
def test_data_dated_later_changes_no_score(served, tables, tmp_path):
    before = served.score_intent(CUT)
    early = (tables[name].loc[tables[name][column] < CUT] for name, column in DATED.items() if name != "weather")
    assert set(before["passenger_id"]) == set(pd.concat(rows["passenger_id"] for rows in early))
    assert before["intent"].between(0, 1, inclusive="neither").all()

    for name in ("rides", "queries", "visits", "weather"):
        served.load(save(tmp_path, tables[name]), table=name)
    changed = tables["passengers"].assign(as_of=CUT, plan="business", age=30)
    served.load(save(tmp_path, pd.concat([changed, changed.head(1).assign(passenger_id="new")])), table="passengers")
    pd.testing.assert_frame_equal(served.score_intent(CUT), before, check_exact=True)
    assert "new" in set(served.score_intent()["passenger_id"])


@pytest.mark.slow
def test_watch_agrees_with_score_once_its_events_are_loaded(served, tables, tmp_path):
    events = tables["queries"][tables["queries"]["at"] >= CUT].head(4).assign(text=None).to_dict("records")
    regular = served.score_intent(CUT)["passenger_id"][0]
    events += [
        {"passenger_id": regular, "at": "2025-03-15 20:00:00", "text": " HOTEL "},
        {"passenger_id": regular, "at": "2025-03-15 20:00:00", "text": " HOTEL "},  # delivered twice
        {"passenger_id": "stranger", "at": "2025-03-15 20:00:30", "text": "no such place"},
        {"passenger_id": regular, "at": "2025-03-15 20:01:00.250", "text": "airport", "lat": 45.0, "lon": 10.0},
    ]
    decisions = list(served.watch_intent(map(json.dumps, events), threshold=0.6))
    assert [decision["category"] for decision in decisions[-4:]] == ["Hotel", "Hotel", None, "Airport"]
    assert {decision["coupon"] for decision in decisions} == {True, False}

    served.load(save(tmp_path, pd.DataFrame(events)), table="queries")
    for decision in decisions:
        scores = served.score_intent(pd.Timestamp(decision["at"]).floor("s") + pd.Timedelta(seconds=1))
        assert scores.set_index("passenger_id")["intent"][decision["passenger_id"]] == pytest.approx(decision["intent"])
        assert decision["coupon"] == (decision["intent"] >= 0.6)
    assert list(served.watch_intent(events, threshold=0.6)) == decisions  # stored queries are not counted twice


@pytest.mark.slow
def test_watch_starts_from_a_stored_history_until_the_data_changes(served, tables, tmp_path, monkeypatch):
    regular = tables["rides"]["passenger_id"].mode()[0]
    events = [{"passenger_id": regular, "at": "2025-03-15 20:00:00", "category": "Hotel"}]

    def from_the_store():
        before = snapshot(served.path)
        with monkeypatch.context() as patch:
            patch.setattr("ridegraph.jobs.intent.watch_state.write_timeline", None)
            decisions = list(served.watch_intent(events))
        assert snapshot(served.path) == before
        return decisions

    trained_on = from_the_store()
    served.load(save(tmp_path, tables["rides"][tables["rides"]["requested_at"] >= CUT]))
    with begin_transaction(Folder(served.path), "a long job"):
        while_busy = list(served.watch_intent(events))
    assert trained_on != while_busy == list(served.watch_intent(events)) == from_the_store()

    stored = served.path / "runs" / Folder(served.path).manifest().watch_state / "timeline.bin"
    stored.write_bytes(stored.read_bytes()[:-100])
    assert "only a cache" in served.doctor().query("check == 'runs'")["remedy"].item()
    assert list(served.watch_intent(events)) == while_busy == from_the_store()
    served.forget(regular)
    assert holding(served, regular) == []
    assert not list(served.path.glob("runs/watch-*"))


def test_everyones_scores_are_stored_until_the_data_changes(served, tables, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(IntentModel, "load", None)
        stored = served.score_intent()
    file = served.path / "runs" / Folder(served.path).manifest().watch_state / "scores.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[:-100])
    pd.testing.assert_frame_equal(served.score_intent(), stored)
    file.write_bytes(whole)
    with pytest.warns(InputWarning, match="no fair test"):
        assert not served.score_intent(at="2025-03-14 09:30:00").equals(stored)
    served.load(save(tmp_path, tables["rides"][tables["rides"]["requested_at"] >= CUT]))
    assert not served.score_intent().equals(stored)


def test_watch_reports_and_skips_bad_lines(served):
    good = json.dumps({"user_id": 7, "timestamp": CUT, "category": "Cafe"}).encode()
    bad = [b"{oops", b"[1]", b"\xff\xfe{", b'{"at": "2025-03-15 10:00"}', good.replace(CUT.encode(), b"noon")]
    done = run(served, "watch", text=b"\n".join([good, *bad, b"", good]))
    assert done.exit_code == 0
    assert [json.loads(line)["passenger_id"] for line in done.stdout.splitlines()] == ["7", "7"]
    assert [line.split(":")[1] for line in done.stderr.splitlines()] == [f" Skipped line {n}" for n in range(2, 7)]


def test_watch_answers_before_its_input_ends(served, tmp_path, monkeypatch):
    out, answered = tmp_path / "decisions.jsonl", []

    def lines():
        for _ in range(2):
            yield json.dumps({"passenger_id": "p001", "at": CUT, "category": "Bar"}).encode()
            answered.append(out.read_text().splitlines())

    with out.open("w") as buffered, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", SimpleNamespace(buffer=lines()))
        patch.setattr("sys.stdout", buffered)
        app(["intent", "watch", "--workspace", str(served.path)], standalone_mode=False)
    assert list(map(len, answered)) == [1, 2]
    assert list(json.loads(answered[0][0])) == ["passenger_id", "at", "category", "intent", "coupon"]


def test_watch_warns_once_when_the_stored_requests_are_old(served):
    events = [
        {"passenger_id": "p001", "at": at, "category": "Bar"} for at in (CUT, "2025-03-20 10:00", "2025-03-21 10:00")
    ]
    with pytest.warns(InputWarning) as caught:
        assert len(list(served.watch_intent(events))) == 3
    assert [str(warning.message)[:26] for warning in caught] == ["Line 2 is dated 2025-03-20"]


@pytest.mark.slow
def test_taking_the_passengers_in_shares_changes_no_score(served, tables, monkeypatch):
    events = tables["queries"][tables["queries"]["at"] >= CUT].head(20).to_dict("records")
    scores, decisions = served.score_intent(CUT), list(served.watch_intent(events))
    monkeypatch.setattr("ridegraph.workspace.record.intent_data._SHARE_ROWS", 3000)
    assert len(list(sources(served).shares())) > 2
    shutil.rmtree(next(served.path.glob("runs/watch-*")))
    pd.testing.assert_frame_equal(served.score_intent(CUT), scores)
    assert list(served.watch_intent(events)) == decisions


def test_a_training_sample_has_the_inputs_that_scoring_at_its_moment_would(served, result):
    featuriser = IntentModel.load(served.path / "runs" / result.run).fitted.featuriser
    data, cut = sources(served).whole(), pd.Timestamp("2025-03-11 18:20", tz="UTC")
    known = data.before(cut).first_seen().index

    def inputs(data):
        timeline = PassengerTimeline.of(data, featuriser.vocabulary)
        moments = Moments(timeline.passengers.get_indexer(known), np.full(len(known), cut.value // 10**9))
        return featuriser.inputs(timeline, moments)

    training, scoring = inputs(data), inputs(data.before(cut))
    assert {name.partition("/")[0] for name in training.names} >= {"profile", "visits", "requests", "searching"}
    np.testing.assert_array_equal(training.table, scoring.table)
    np.testing.assert_array_equal(training.sequences.tokens, scoring.sequences.tokens)


@pytest.mark.slow
def test_score_writes_its_file_and_warns_of_a_time_that_misleads(served, tmp_path):
    done = run(served, "score", "--at", CUT, "--out", tmp_path / "scores.csv")
    assert (done.exit_code, done.stderr) == (0, "")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), served.score_intent(CUT))
    with pytest.warns(InputWarning, match="no fair test"):
        assert served.score_intent("2020-01-01").shape == (0, 2)
    with pytest.warns(InputWarning, match="Load newer requests"):
        served.score_intent("2025-06-01")
    before = served.score_intent()
    served.load(write(tmp_path, "passenger_id,start_at,start_lat,start_lon\np001,2026-03-15 09:00,45,10\n"))
    pd.testing.assert_frame_equal(served.score_intent(), before)  # a mistyped year does not move the default time


@pytest.mark.slow
def test_compare_covers_the_papers_studies_and_leaves_the_run_alone(served, result, tmp_path):
    before = snapshot(served.path)
    done = run(served, "compare", "--json", "--roc", tmp_path / "roc.csv", "--out", tmp_path / "rows.csv")
    comparison, rows = json.loads(done.stdout), pd.read_csv(tmp_path / "rows.csv")
    assert {name: content for name, content in snapshot(served.path).items() if "comparisons" not in name} == before
    assert rows["study"].value_counts().to_dict() == {"models": 8, "inputs": 5, "sources": 4}
    models = rows[rows["study"] == "models"].set_index("model")
    assert comparison["best"] == models["validation_auc"].idxmax()
    assert models["auc"]["blend"] == pytest.approx(result.metrics["models"]["blend"]["auc"])  # one seed, one answer
    profile, _, context, sequence = rows.loc[rows["study"] == "sources", "auc"]
    assert profile + 0.1 < context < sequence

    curves = pd.read_csv(tmp_path / "roc.csv").groupby(["study", "model", "inputs"], sort=False)
    areas = [np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"]) for _, curve in curves]
    assert areas == pytest.approx(rows["auc"].tolist(), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["recency", "patterns", "lstm"])
def test_any_model_can_be_served_and_earlier_runs_stay(served, result, model):
    first = served.score_intent(CUT)
    done = run(served, "train", "--model", model, "--horizon", 12)
    assert f"Serving: {model}." in done.stdout and "within 12 hours" in done.stdout
    assert served.score_intent(CUT)["intent"].mean() < first["intent"].mean()
    pd.testing.assert_frame_equal(served.score_intent(CUT, run=result.run), first)


@pytest.mark.slow
def test_the_paper_preset_gives_the_papers_settings_under_the_users_own(served):
    write(served.path, "[intent]\nmax_epochs = 1\nhidden_size = 8\ntrees = 5\nmax_samples = 1000\n", "ridegraph.toml")
    result = served.train_intent(preset="paper")
    config = json.loads((served.path / "runs" / result.run / "run.json").read_text())["config"]
    assert (result.model, config["embedding_size"], config["hidden_size"]) == ("embedding", 256, 8)
    assert result.metrics["filter"]["work_saved"] == result.metrics["filter"]["work_saved_by_patterns_alone"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--horizon", "0"], "--horizon"),
        (["train", "--horizon", "500"], "shorten --horizon"),
        (["train", "--model", "oracle"], "--model"),
        (["compare", "--preset", "mine"], "--preset"),
        (["compare", "--roc", "curves.png"], ".csv or .parquet"),
        (["score", "--at", "tomorrow"], "--at 'tomorrow' is not a time"),
        (["score", "--run", "nope"], "no intent run 'nope'"),
        (["watch", "--threshold", "2"], "from 0 to 1"),
        (["watch", "missing.jsonl"], "no file missing.jsonl"),
    ],
)
def test_bad_arguments_are_explained_and_change_nothing(served, arguments, message):
    before = snapshot(served.path)
    done = run(served, *arguments)
    assert (done.exit_code, message in done.stderr, snapshot(served.path) == before) == (2, True, True)


def test_too_little_data_is_explained(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    with pytest.raises(InputError, match="intent train"):
        workspace.score_intent()
    with pytest.raises(InputError, match="Load more requests"):
        workspace.train_intent(horizon=6)


@pytest.mark.slow
def test_a_workspace_of_format_1_learns_intent_from_its_requests_alone(tmp_path):
    shutil.unpack_archive(STORED / "format-1.zip", tmp_path)
    write(tmp_path, QUICK, "ridegraph.toml")
    old = Workspace(tmp_path)
    before, result = old.status(), old.train_intent(model="embedding")
    assert "queries" not in result.metrics["sources"]
    assert (old.status().run, old.status().intent_run) == (before.run, result.run)

    stages = old.compare_intent().to_frame().query("study == 'sources'")["inputs"]
    assert list(stages[-2:]) == ["plus requests and context", "plus sequence"]

    at = sources(old).request_times().max() + pd.Timedelta(hours=1)
    best = old.score_intent(at + pd.Timedelta(seconds=1)).iloc[0]
    with pytest.warns(InputWarning, match="without map queries"):
        (decision,) = old.watch_intent([{"passenger_id": best["passenger_id"], "at": at, "text": "hotel"}])
    assert decision["intent"] == pytest.approx(best["intent"])

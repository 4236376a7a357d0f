"""Stored scores are read, only stale rides are scored, and the result is that of scoring everything."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ml.rating.model import RatingModel
from ml.rating.scoring import score
from ridegraph import InputError, Workspace
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.jobs.rating.rescore import rescore, rides_at_last_retrain
from ridegraph.jobs.scores.staleness import HOUR_DIGESTS, hour_digests
from ridegraph.jobs.scores.stored import RideScores
from ridegraph.views.snapshot import Snapshot
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.samples import save, stored

pytestmark = pytest.mark.slow
KEY = ["ride_id", "passenger_id"]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def rides(city):
    return pd.read_csv(city["rides"], parse_dates=["requested_at", "start_at", "end_at", "rated_at"])


@pytest.fixture
def scored(monkeypatch):
    """The ride ids of the rows that the model is asked to score."""
    ids, predict = [], RatingModel.predict
    monkeypatch.setattr(RatingModel, "predict", lambda *both: ids.extend(both[1].ids["ride_id"]) or predict(*both))
    return ids


def later(rides, days=1):
    """The last 40 rows again, as new rides."""
    new = rides.tail(40).assign(ride_id=lambda rows: rows["ride_id"] + f"+{days}")
    return new.assign(**{name: new[name] + pd.Timedelta(days=days) for name in new.select_dtypes("datetime")})


def change(workspace, rides, kind, place):
    """Make one change, which reaches back to `place`, a share of the way through the rides."""

    def load(rows, **options):
        workspace.load(save(workspace.path.parent, rows, f"{next(NUMBERS)}.csv"), **options)

    done = rides[rides["end_at"].notna()]
    ride = done.iloc[[int(place * (len(done) - 1))]]
    match kind:
        case "new rides":
            load(later(rides, 1 + int(3 * place)))
        case "late rating":
            load(ride[KEY].assign(rating=1 + (ride["rating"] == 1), rated_at=ride["end_at"] + pd.Timedelta(hours=30)))
        case "other driver":
            load(ride.assign(driver_id="newcomer"))
        case "cancellation":
            load(ride.assign(ride_id=f"c{next(NUMBERS)}", status="cancelled", rating=np.nan, rated_at=pd.NaT))
        case "cancelled ride":
            load(ride.assign(status="cancelled"))
        case "stop":
            load(ride[["ride_id"]].assign(at=ride["end_at"], lat=45.02, lon=10.03), table="stops")
        case "profile":
            load(ride[["driver_id"]].assign(as_of=ride["start_at"], age=77), table="drivers")
        case "undo" if len(workspace.loads().query("not undone")) > 3:
            workspace.undo()


def assert_as_if_all_were_scored(workspace, tolerance=1e-5):
    scorer, scores = RideScorer.open(Folder(workspace.path), print, None, "cpu"), Snapshot(workspace.path).scores
    assert scores.is_current
    pd.testing.assert_frame_equal(scores.table, score(scorer.model, scorer.past, scorer.past), atol=tolerance)
    factors = scores.factors_of(scores.table["ride_id"]), scorer.factors(scorer.past)
    pd.testing.assert_frame_equal(*(each.to_table().set_index(KEY).sort_index() for each in factors))


KINDS = ["new rides", "late rating", "other driver", "cancellation", "stop", "profile", "undo"]


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(KINDS), st.floats(0, 1)), min_size=2, max_size=4))
@example([(kind, 0.2 + 0.1 * number) for number, kind in enumerate(KINDS)])
def test_any_changes_leave_the_scores_that_a_full_rescoring_gives(_trained, rides, graphless, tmp_path, changes):
    workspace = Workspace(shutil.copytree(_trained.path, tmp_path / str(next(NUMBERS)) / "workspace"))
    for kind, place in changes:
        change(workspace, rides, kind, place)
    assert_as_if_all_were_scored(workspace)


def test_a_load_scores_only_its_rides_and_everything_reads_them(trained, rides, scored, tmp_path):
    trained.load(save(tmp_path, later(rides)))
    assert scored and all(ride.endswith("+1") for ride in scored)
    new = len(scored)
    predicted = trained.predict(include_rated=True).set_index(KEY)["unhappy_probability"]
    in_the_app = Snapshot(trained.path).requests.query("is_ride").set_index(KEY)["unhappy_probability"]
    in_the_graph = trained.query(
        "MATCH (p:Passenger)-[t:TOOK]->(r:Ride) WHERE r.id ENDS WITH '+1' RETURN r.id, p.id, t.unhappy_probability"
    ).rows
    assert len(scored) == new == len(in_the_graph)
    assert in_the_app.equals(predicted)
    assert [row[2] for row in in_the_graph] == pytest.approx([predicted[row[0], row[1]] for row in in_the_graph])


def test_a_late_rating_rescores_what_follows_it_and_no_more(trained, rides, scored, graphless):
    change(trained, rides, "late rating", 0.8)
    began = stored(trained).groupby("ride_id")["start_at"].min()
    assert 0 < len(set(scored)) < 0.25 * len(began)
    assert began[scored].min() > began.quantile(0.75)


def test_small_changes_are_followed_without_reading_all_the_rides(trained, rides, scored, graphless, monkeypatch):
    monkeypatch.setattr("ridegraph.jobs.scores.factor_files.MOST_PARTS", 3)
    with monkeypatch.context() as patch:
        patch.delattr(RideScores, "_bring_up_to_date")
        for kind, place in [("late rating", 0.1), ("other driver", 0.3), ("cancelled ride", 0.5), ("profile", 0.2)]:
            change(trained, rides, kind, place)
    assert 0 < len(set(scored)) < 0.5 * len(rides)
    assert_as_if_all_were_scored(trained)
    scores = Snapshot(trained.path).scores
    assert scores.run.scores.table(HOUR_DIGESTS).equals(hour_digests(scores.ride_data()))


def test_forgetting_someone_takes_their_ratings_out_of_later_scores(trained, rides):
    trained.forget(rides.dropna(subset="rating")["passenger_id"].mode()[0], entity="passenger")
    assert_as_if_all_were_scored(trained, 0.02)  # the erasure moves the model a little; the factors are exact


def test_a_run_that_is_not_serving_scores_newer_rides_when_asked(trained, rides, graphless, tmp_path):
    first = trained.status().run
    trained.load(save(tmp_path, later(rides)))
    expected, folder = trained.predict(reasons=True), Folder(trained.path)
    with begin_transaction(folder, "test") as transaction:
        transaction.update(scores={})
        transaction.commit()
    pd.testing.assert_frame_equal(trained.predict(run=first, reasons=True), expected, atol=1e-5)


def test_rides_that_a_load_scored_are_still_new_to_the_next_retrain(trained, rides, graphless, tmp_path):
    def known_before_and_after_a_retrain():
        with begin_transaction(Folder(trained.path), "test") as transaction:
            run = Snapshot(trained.path).run
            before = rides_at_last_retrain(transaction, run)
            assert not rescore(transaction, print)
            transaction.commit()
            return [
                set(ids.str.extract(r"\+(\d)")[0].dropna()) for ids in (before, rides_at_last_retrain(transaction, run))
            ]

    trained.load(save(tmp_path, later(rides, 1)))
    assert known_before_and_after_a_retrain() == [set(), {"1"}]
    trained.load(save(tmp_path, later(rides, 2)))
    assert known_before_and_after_a_retrain() == [{"1"}, {"1", "2"}]


def test_with_every_ride_undone_there_are_no_scores(trained, graphless):
    trained.undo("rides.csv")
    assert trained.predict(reasons=True).empty
    with pytest.raises(InputError, match="no passengers to call"):
        trained.calls()

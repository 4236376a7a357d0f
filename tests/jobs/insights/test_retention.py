import pandas as pd
import pytest

from ridegraph import InputError, InputWarning, Workspace
from ridegraph.jobs.insights.retention import VIEWS, at_risk_scores
from ridegraph.views.insights import retention as page
from ridegraph.views.snapshot import Snapshot
from tests.samples import random_rides, save

pytestmark = pytest.mark.usefixtures("graphless")
COLUMNS = ["passenger_id", "leave_probability", "usual_rides", "recent_rides", "spend_at_risk", "last_ride"]


def half_a_year():
    """Occasional riders, and a daily one, "fading", who rides every fifth day in the last month."""
    rides = random_rides(1500, passengers=400).drop(columns="end_at").assign(fare=10.0)
    rides["start_at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rides.index * 0.12, unit="D").round("s")
    day = (rides["start_at"] - rides["start_at"].min()).dt.days
    rides.loc[~day.duplicated() & ((day < 149) | (day % 5 == 2)), "passenger_id"] = "fading"
    return rides


def scores_at(workspace, at):
    snapshot = Snapshot(workspace.path)
    return at_risk_scores(snapshot.folder, snapshot.record, pd.Timestamp(at, tz="UTC"), print)


@pytest.mark.slow
def test_the_command_the_method_and_the_page_agree_with_no_trained_run(workspace, cli, tmp_path):
    rides = half_a_year()
    rides.loc[5, "fare"] = 1e6
    workspace.load(save(tmp_path, rides))
    found = workspace.retention()
    assert list(found)[:6] == COLUMNS
    assert (
        found.set_index("passenger_id")["last_ride"].to_dict()
        == rides.groupby("passenger_id")["start_at"].max().to_dict()
    )
    top = found.iloc[0]
    assert (top["passenger_id"], top["trend"], top["recent_rides"]) == ("fading", "slowing", 6)
    assert top["spend_at_risk"] == pytest.approx(10 * (30 - 6 * (1 - top["leave_probability"])), rel=0.02)

    shown = page.tables(Snapshot(workspace.path), 30)
    for view in VIEWS:
        table = workspace.retention(view=view)
        assert len(table)
        pd.testing.assert_frame_equal(getattr(shown, view), table)
        cli("retention", "--view", view, "--out", tmp_path / "out.parquet", "--workspace", workspace.path)
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), table)
    text = cli("retention", "--workspace", workspace.path)
    assert all(words in text for words in ("fading", "forecasts from your own past", "no proof of cause"))


@pytest.mark.slow
def test_scores_for_a_cohort_use_only_earlier_rides_and_no_empty_days(workspace, tmp_path):
    rides, earlier = half_a_year().drop(columns="fare"), Workspace(tmp_path / "earlier")
    workspace.load(save(tmp_path, rides))
    earlier.load(save(tmp_path, rides[rides["start_at"] < "2024-05-15"]))
    scores = scores_at(workspace, "2024-05-15")
    pd.testing.assert_series_equal(scores, scores_at(earlier, "2025-01-01"))
    assert scores.tolist() == earlier.retention().query("active")["rides_at_risk"].tolist()
    with pytest.raises(InputError, match="No ride before 2023-01-01"):
        scores_at(workspace, "2023-01-01")


@pytest.mark.slow
def test_a_stray_date_changes_nothing(workspace, tmp_path):
    rides = half_a_year()
    workspace.load(save(tmp_path, rides))
    before = workspace.retention()
    workspace.load(save(tmp_path, rides.tail(1).assign(ride_id="stray", start_at=pd.Timestamp("2052-01-01 09:00"))))
    pd.testing.assert_frame_equal(workspace.retention(), before)


def test_a_short_history_gives_rough_chances_and_says_so(_trained, cli):
    with pytest.warns(InputWarning, match="are rough"):
        found = _trained.retention()
    assert found["leave_probability"].corr(found["recent_rides"], method="spearman") < -0.5
    assert "could not be checked" in cli("retention", "--workspace", _trained.path)
    assert _trained.retention(days=3, view="gaps")["source"].tolist() == ["rated", "predicted"]


@pytest.mark.parametrize(
    ("rides", "options", "message"),
    [
        (random_rides(300), {}, "under 7 days"),
        (random_rides(50).drop(columns="passenger_id"), {}, "No ride names its passenger"),
        (random_rides(50), {"days": 0}, "from 1 to 365"),
        (random_rides(50), {"view": "all"}, "Choose --view from passengers"),
    ],
)
def test_what_cannot_be_answered_is_refused(workspace, tmp_path, rides, options, message):
    workspace.load(save(tmp_path, rides))
    with pytest.raises(InputError, match=message):
        workspace.retention(**options)

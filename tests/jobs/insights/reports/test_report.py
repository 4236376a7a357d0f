"""`report`, on simulated cities with a planted change, on Lima, and on data that lacks something."""

import json
import re
from dataclasses import asdict

import pandas as pd
import pytest

from ridegraph import InputError
from tests.jobs.insights.reports.planted import CAUSES, loaded, planted_city
from tests.samples import RIDES, random_rides, write


def figures(report):
    return report.to_frame().set_index("figure")


@pytest.mark.slow
@pytest.mark.parametrize("change", [name for name in CAUSES if name != "any ten drivers"])
def test_a_planted_change_gets_its_cause_and_its_movers(change, tmp_path):
    rows, periods, moved = planted_city(change, 12_000, seed=0)
    report = loaded(tmp_path, rows).report(*periods)
    named = {mover["id"] for mover in report.movers}
    assert report.cause == CAUSES[change]
    assert sum(part["stars"] for part in report.parts) == pytest.approx(report.rating_change)
    assert named <= set(moved)
    assert len(named) >= 0.7 * len(moved)
    assert all(mover["stars"] == pytest.approx(-1, abs=0.5) for mover in report.movers)
    assert (report.rating_change_high < 0) == (change != "nothing")


@pytest.mark.slow
def test_neither_one_angry_regular_nor_a_tip_explains_anything(tmp_path):
    rows, periods, _ = planted_city("everyone", 8000, seed=1)
    driver = rows["driver_id"].mode()[0]
    angry = rows[(rows["driver_id"] == driver) & (rows["start_at"] > periods[0][:10])].query("status == 'completed'")
    rows.loc[angry.drop_duplicates("ride_id").index[:30], ["passenger_id", "rating"]] = "angry", 1
    report = loaded(tmp_path, rows.assign(extra=2 * rows["rating"])).report(*periods)
    assert not report.movers
    assert report.parts[2]["cause"] == "rides" and abs(report.parts[2]["stars"]) < 0.06


def test_on_lima_there_is_no_clear_change_and_returning_raters_did_not_move(real_data, workspace, graphless):
    workspace.load(real_data / "lima" / "rides.csv", mapping={"rating": "driver_score"})
    report = workspace.report("2010-09", "2010-05")
    found = figures(report)
    assert found.loc["rating", ["before", "after"]].tolist() == pytest.approx([4.657, 4.530], abs=0.001)
    assert report.rating_change_low < 0 < report.rating_change_high
    assert abs(found.loc["returning_rating", "change"]) < 0.02
    assert (report.cause, report.movers) == (None, [])
    assert "no clear change" in report.summary[0]
    assert "unserved_share" not in found.index  # this export has only rides


@pytest.mark.slow
def test_the_command_prints_the_methods_figures_and_writes_a_page_that_loads_nothing(tmp_path, cli):
    rows, (period, against), moved = planted_city("ten busiest drivers", 6000, seed=2)
    workspace = loaded(tmp_path, rows.assign(driver_id="<img src=x>" + rows["driver_id"]))
    command, page = ["report", "--period", period, "--against", against, "--workspace", workspace.path], tmp_path / "a"
    report = workspace.report(period, against)
    assert cli(*command, "--json") == json.loads(json.dumps(asdict(report), allow_nan=False))
    assert "The drivers" in cli(*command, "--out", page / "r.html")
    html = (page / "r.html").read_text(encoding="utf-8")
    assert html.count("<svg") == 3
    assert any(f"Driver &lt;img src=x&gt;{driver}" in html for driver in moved)
    assert not re.search(r"<img|<script|<link|https?:|url\(|\bnan\b|None", html)

    later = rows[(rows["start_at"] > period[:10]) & (rows["status"] == "completed")]
    later = later[later["start_at"].dt.normalize() <= period[-10:]]
    unserved, found = workspace.unserved(period=period), figures(report)["after"]
    assert found["rides_per_day"] == pytest.approx(later["ride_id"].nunique() / 8)
    assert found["rating"] == pytest.approx(later["rating"].mean())
    assert found["unhappy_share"] == pytest.approx((later["rating"].dropna() <= 3).mean())
    assert found["unserved_share"] == pytest.approx(unserved["unserved"].sum() / unserved["attempts"].sum())


@pytest.mark.parametrize(
    ("last", "given", "expected"),
    [
        ("2024-03-31 22:00", (None, None), ("2024-03", "2024-02")),
        ("2024-03-31 02:00", (None, None), ("2024-02", "2024-01")),
        ("2024-01-25 22:00", (None, None), ("2024-W03", "2024-W02")),
        ("2024-01-05 22:00", (None, None), ("2024-01-04..2024-01-05", "2024-01-02..2024-01-03")),
        ("2024-03-31 22:00", ("2024-w07", None), ("2024-W07", "2024-W06")),
        ("2024-03-31 22:00", (None, "2024-01"), ("2024-03", "2024-01")),
    ],
)
def test_the_default_periods_are_the_latest_whole_ones(last, given, expected, tmp_path):
    rows = random_rides(100).drop(columns=["end_at", "rating"])
    report = loaded(tmp_path, rows.assign(start_at=pd.date_range("2024-01-01", last, 100).floor("s"))).report(*given)
    assert (report.period, report.against) == expected
    assert report.rating_change is None and not report.warnings


@pytest.mark.slow
def test_periods_and_files_that_cannot_be_used_are_refused(workspace, tmp_path, graphless):
    workspace.load(write(tmp_path, RIDES))
    for arguments, message in [
        (("May",), "--period 'May' is not a period"),
        (("2024-05-02", "2023-05"), "no rides in May 2023. Choose --against within 2024-05-01..2024-05-05"),
        (("2024-05",), "no rides before May 2024"),
        (("0001-01-01..9999-12-31",), "no rides before"),
        (("2024-05", "2024-05-02"), "overlap"),
    ]:
        with pytest.raises(InputError, match=message):
            workspace.report(*arguments)
    with pytest.raises(InputError, match=r"ends in \.html"):
        workspace.report(out=tmp_path / "report.csv")
    few = workspace.report("2024-05-02..2024-05-09", "2024-05-01", out=tmp_path / "few.html")
    assert (few.rating_change, few.rating_change_low, few.cause) == (-2, None, None)
    assert sum(part["stars"] for part in few.parts) == pytest.approx(-2)
    assert "covers only 4 of the 8 days" in few.warnings[0]
    assert figures(few).loc["rides_per_day", "after"] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("lacking", ["passenger_id", "driver_id", "rating"])
def test_an_export_without_a_column_gets_what_can_be_said(lacking, tmp_path):
    workspace = loaded(tmp_path, random_rides(576).drop(columns=lacking))
    report = workspace.report(out=tmp_path / "report.html")
    assert figures(report).loc["rides_per_day", ["before", "after"]].tolist() == pytest.approx([144, 144])
    assert bool(report.parts) == (lacking == "passenger_id") == ("No cause is named" in "".join(report.warnings))

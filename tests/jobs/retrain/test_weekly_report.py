"""The report that `retrain` writes each week."""

import pandas as pd
import pytest

from ridegraph import InputError
from tests.jobs.intent.record import without_graph
from tests.samples import quick_workspace, random_rides, save, write

SETTINGS = '[retrain]\nintent = false\nreport = "{}"\n'


def weeks(count):
    rows = random_rides(20 * count).drop(columns=["end_at", "driver_id", "rating"])
    return rows.assign(start_at=pd.Timestamp("2024-01-01 07:00") + pd.Timedelta(days=7) / 20 * rows.index)


@pytest.mark.slow
@without_graph()
def test_each_whole_week_gets_one_page_and_a_bad_folder_stops_no_night(tmp_path, cli):
    workspace, folder = quick_workspace(tmp_path / "workspace", SETTINGS.format("../reports")), tmp_path / "reports"
    workspace.load(save(tmp_path, weeks(1)))
    assert "no weekly report yet" in " ".join(workspace.retrain().warnings)
    workspace.load(save(tmp_path, weeks(3), "more.csv"))
    page = folder / "report-2024-W03.html"
    assert workspace.retrain().weekly_report == str(page) == workspace.retrain_reports()[-1].weekly_report
    assert "15 to 21 January 2024 against 8 to 14 January 2024" in page.read_text(encoding="utf-8")
    assert workspace.retrain().weekly_report is None
    page.unlink()
    assert f"Wrote the weekly report to {page}" in cli("retrain", "--workspace", workspace.path)

    write(workspace.path, SETTINGS.format("../rides.csv"), "ridegraph.toml")
    night = workspace.retrain()
    assert night.finished and "could not be written" in night.attention[0]
    write(workspace.path, SETTINGS.format("reports"), "ridegraph.toml")
    with pytest.raises(InputError, match="inside the workspace"):
        workspace.retrain()

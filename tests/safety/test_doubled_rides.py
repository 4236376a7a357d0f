"""`doctor` finds the trips that format 3 stored twice, and its remedies work."""

import re

import pandas as pd
import pytest

from ridegraph import Workspace
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record, stage
from tests.samples import printed, random_rides, read, save, stored, write

pytestmark = pytest.mark.usefixtures("graphless")


def load_as_format_3_did(workspace, file, **flags):
    """Rows were merged by their key alone, and neither they nor the log said more of their file than its digest."""
    intake, folder = read(file, **flags), Folder(workspace.path)
    with begin_transaction(folder, "load", create=True) as change:
        record = Record(folder, change.manifest)
        merged = merge_rows(record.table("rides"), intake.table, TABLES["rides"])
        counts = merged.outcome.value_counts().reindex(["added", "updated", "unchanged", "rejected"], fill_value=0)
        entry = {"load": change.token, "table": "rides", "file": file.name, "at": pd.Timestamp.now("UTC"), **counts}
        entry |= {"rows_read": counts.sum(), "sha256": intake.accounts[0].sheet.sha256, "warnings": "", "undone": False}
        entry |= {
            "rules_before": change.manifest.rules.model_dump_json(),
            "rules_after": intake.rules.model_dump_json(),
        }
        stage(change, f"rows-rides-{change.token}", intake.table)
        stage(change, "rides", merged.table)
        stage(change, "loads", pd.concat([record.table("loads"), pd.DataFrame([entry])]))
        change.update(rules=intake.rules)
        change.commit()


def doubled(workspace):
    return [f"{row.finding} {row.remedy}" for row in workspace.doctor().itertuples() if row.check == "rides"]


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["load", "undo", "merge-doubles"])
def test_a_file_that_was_loaded_with_two_mappings(workspace, tmp_path, remedy):
    file = save(tmp_path, random_rides(12).rename(columns={"ride_id": "job_number", "driver_id": "runner_id"}))
    load_as_format_3_did(workspace, file)
    load_as_format_3_did(workspace, file, mapping={"ride_id": "job_number", "driver_id": "runner_id"})
    (told,) = doubled(workspace)
    assert "12 trips stored twice" in told and "`ridegraph load rides.csv`" in told
    assert workspace.status().tables["rides"] == 24

    arguments = {"load": [file], "undo": re.findall("undo ([^`]+)`", told), "merge-doubles": []}[remedy]
    printed(remedy, *arguments, "--workspace", workspace.path)
    assert (workspace.status().rides, workspace.status().requests, doubled(workspace)) == (12, 0, [])


@pytest.mark.slow
def test_overlapping_exports_with_and_without_drop_offs(workspace, tmp_path):
    rides = random_rides(12).drop(columns="ride_id").assign(rating=3)
    load_as_format_3_did(workspace, save(tmp_path, rides[:8].drop(columns=["end_lat", "end_lon"]), "a.csv"))
    bare = stored(workspace)["ride_id"][5]
    load_as_format_3_did(workspace, save(tmp_path, rides[4:].drop(columns="rating"), "b.csv"))
    workspace.load(write(tmp_path, f"ride_id,at,lat,lon\n{bare},2024-01-01 00:55,45,10\n", "s.csv"), table="stops")
    (told,) = doubled(workspace)
    assert "4 trips stored twice" in told and "`ridegraph merge-doubles`" in told
    assert (len(workspace.merge_doubles(dry_run=True)), workspace.status().rides) == (4, 16)

    workspace.merge_doubles()
    held = stored(workspace)
    assert (len(held), held["rating"].count(), held["end_lat"].count(), doubled(workspace)) == (12, 8, 8, [])
    assert stored(workspace, "stops")["ride_id"].tolist() == [held["ride_id"][5]]
    assert workspace.query("MATCH (r:Ride) RETURN count(r)").rows == [[12]]
    workspace.load(save(tmp_path, random_rides(13)[12:], "c.csv"))
    workspace.undo()
    pd.testing.assert_frame_equal(stored(workspace), held)


@pytest.mark.slow
def test_overlapping_exports_in_two_zones(workspace, tmp_path):
    rides = random_rides(12).drop(columns=["ride_id", "end_at"])
    load_as_format_3_did(workspace, save(tmp_path, rides[:8], "local.csv"))
    later = rides[4:].assign(start_at=rides["start_at"] + pd.Timedelta(hours=5))
    load_as_format_3_did(workspace, save(tmp_path, later, "utc.csv"))
    (told,) = doubled(workspace)
    assert "4 trips stored twice, as utc.csv" in told
    workspace.undo(re.findall("undo ([^`]+)`", told)[0])
    assert (workspace.status().rides, doubled(workspace)) == (8, [])


@pytest.mark.slow
def test_a_load_from_format_1_is_replaced_too(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    load_as_format_3_did(workspace, file := save(tmp_path, random_rides(6).drop(columns="ride_id").assign(verdict=2)))
    with begin_transaction(folder := Folder(workspace.path), "age") as change:  # it kept no rows, and logged no rules
        log = Record(folder, change.manifest).table("loads")
        change.update(record={"rides": change.manifest.record["rides"]})
        stage(change, "loads", log.drop(columns=["rules_before", "rules_after", "undone"]))
        change.commit()
    before = stored(workspace)
    workspace.load(file, mapping={"start_at": "end_at", "rating": "verdict"})
    assert stored(workspace)["rating"].tolist() == [2] * 6
    workspace.undo()
    pd.testing.assert_frame_equal(stored(workspace), before)

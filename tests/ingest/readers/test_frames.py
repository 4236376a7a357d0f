"""A frame is read as a file would be, whichever library holds it."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridegraph import InputError, Workspace
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.readers.frames import as_source
from ridegraph.jobs.data.lists import read_ids
from tests.samples import RIDES, random_rides, stored, write

FORMS = {
    "pandas": lambda file: pd.read_csv(file, parse_dates=["start_at", "end_at"], dtype={"driver_car": "category"}),
    "indexed": lambda file: pd.read_csv(file, index_col=["ride_id", "passenger_id"], dtype=object),
    "polars": lambda file: pl.read_csv(file, try_parse_dates=True, schema_overrides={"status": pl.Categorical}),
    "arrow": lambda file: pa.Table.from_pandas(pd.read_csv(file).set_axis([9, 7, 5, 3, 2, 1])),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_frame_stores_what_its_file_would(form, workspace, tmp_path, graphless):
    file, other = write(tmp_path, RIDES), Workspace(tmp_path / "other")
    other.load(file)
    assert workspace.load(FORMS[form](file)).files == ["<frame>"]
    pd.testing.assert_frame_equal(stored(workspace), stored(other))
    assert workspace.undo().removed == 6


def test_a_frame_meets_the_same_checks_and_is_left_as_it_was(workspace, graphless):
    rides = random_rides(10).astype({"start_lat": object}).assign(passenger_phone="+51 987 654 321")
    rides.loc[2, "start_lat"] = "north"
    before = rides.copy()
    with pytest.raises(InputError, match=r"<frame>: 1 of 10 rows cannot be used: row 3 has 'north'"):
        workspace.load(rides)
    assert workspace.load(rides, allow_rejects=True).added == 9
    assert not stored(workspace).filter(like="phone").size
    pd.testing.assert_frame_equal(rides, before)


@pytest.mark.slow
def test_the_same_frame_read_with_other_options_replaces_its_load(workspace, graphless):
    rides = random_rides(5).drop(columns=["ride_id", "end_at"]).assign(start_at="03/04/2024 10:00")
    first = workspace.load(rides, date_order="mdy")
    assert workspace.load(pl.from_pandas(rides), date_order="dmy").replaced == [first.load]
    assert stored(workspace)["start_at"].dt.month.tolist() == [4] * 5


def test_awkward_columns_become_faithful_text():
    noon = datetime(2024, 5, 1, 12)
    columns = {
        0: [2**70, None],
        "id": [1234567890123456.0, None],
        "fare": [Decimal("1.50"), None],
        "at": pd.Series([noon.replace(tzinfo=timezone(timedelta(hours=-5))), noon], dtype=object),
        "month": pd.PeriodIndex(["2024-05", None], freq="M"),
        "pickup": [{"lat": 45.5}, None],
    }
    sheet = read_sheet(as_source(pd.DataFrame(columns)))
    assert sheet.headers == ["0", "id", "fare", "at", "month", "pickup.lat"]
    assert sheet.cells.fillna("").to_numpy().tolist() == [
        [str(2**70), "1234567890123456.0", "1.50", "2024-05-01 12:00:00-05:00", "2024-05", "45.5"],
        ["", "", "", "2024-05-01 12:00:00", "", ""],
    ]


@pytest.mark.slow
@given(st.lists(st.text("ab", min_size=1, max_size=3), min_size=2, max_size=6), st.integers(0, 6))
def test_the_digest_follows_the_cells_and_not_their_chunks(cells, cut):
    def digest(*chunks):
        return read_sheet(as_source(pa.table({"x": pa.chunked_array(chunks, pa.string())}))).sha256

    assert digest(cells) == digest(cells[:cut], cells[cut:])
    assert digest(cells) != digest([cells[0] + cells[1][0], cells[1][1:], *cells[2:]])


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (pl.LazyFrame({"a": [1]}), "collect"),
        (pd.Series([1]), "whole table"),
        ([{"a": 1}], "A list is not a file"),
        (pd.DataFrame(), "no columns"),
        (random_rides(0), "no rows"),
    ],
)
def test_what_is_no_table_of_rows_is_refused_in_words(workspace, given, problem):
    with pytest.raises(InputError, match=problem):
        workspace.load(given)


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame({"city": "x", "passenger_id": [7.0, 8.0, None]}),
        pl.DataFrame({"who": [7, 8]}),
        pl.Series([7, 8]),
        pa.chunked_array([["7", None, "8"]]),
    ],
)
def test_a_list_of_passengers_may_be_a_frame_or_a_column(given):
    assert read_ids(given, "--ids").tolist() == ["7", "8"]


def test_a_campaign_is_reported_from_a_frame_as_from_its_file(workspace, tmp_path):
    trial = pd.DataFrame({"arm": ["control", "offer"] * 100, "rode": [0, 1, 1, 1, 0, 0, 0, 1] * 25})
    trial.to_csv(tmp_path / "trial.csv", index=False)
    options = {"arm": "arm", "control": "control", "outcome": "rode"}
    from_file = workspace.campaign_report(tmp_path / "trial.csv", **options)
    assert workspace.campaign_report(pl.from_pandas(trial), **options) == from_file
    assert from_file.arms[1]["lift"] == pytest.approx(0.5)

"""A load keeps a Parquet file's numbers and times, and ends with what their text would have given."""

import numpy as np
import pandas as pd
import pytest

from ridegraph.ingest.readers.files import read_sheets
from tests.samples import random_rides, read

RIDES = random_rides(40)
START = RIDES["start_at"]


def with_odd(column, *values):
    return [*values, *RIDES[column].iloc[len(values) :]]


EXPORTS = {
    "numbers": RIDES.assign(
        ride_id=np.arange(40) + 2**60,
        driver_id=[np.nan, *np.arange(39) + 1e14],
        start_lat=with_odd("start_lat", np.inf, 0.0, 123.0),
        end_lon=RIDES["end_lon"].astype("float32"),
        rating=with_odd("rating", 0.0, -np.inf, 4.5),
        fare=[np.inf, 1e22, 1.234, *range(37)],
        seats=pd.array([None, *range(39)], "UInt8"),
        area_code=range(40),
        phone=np.arange(40) + 51987654321,
    ).rename_axis("")[::-1],
    "times": RIDES.assign(
        start_at=START.dt.tz_localize("America/Lima").dt.as_unit("ns").mask(START.index == 3),
        end_at=(RIDES["end_at"] + pd.Timedelta(hours=5)).dt.tz_localize("UTC").mask(START.index == 5, "1970-01-01"),
        requested_at=(START + pd.Timedelta(hours=4)).dt.as_unit("ms").astype("int64"),
        arrived_at=START - pd.Timedelta(seconds=90.5),
        status=np.where(START.index == 3, "cancelled", "completed"),
    ),
    "times in parts": RIDES.drop(columns=["start_at", "end_at"]).assign(
        date=START.dt.normalize(), hour=START.dt.hour, minute=START.dt.minute
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_kept_types_give_what_text_gives(tmp_path, monkeypatch, name):
    EXPORTS[name].to_parquet(file := tmp_path / "rides.parquet")
    kept = read(file, timezone="America/Lima", allow_rejects=True)
    monkeypatch.setattr("ridegraph.jobs.data.load_checks.read_sheets", lambda file, **_: read_sheets(file))
    spelled = read(file, timezone="America/Lima", allow_rejects=True)
    (ours,), (theirs,) = kept.accounts, spelled.accounts
    assert ours.sheet.cells[ours.sheet.headers.index("start_lat")].dtype == "double[pyarrow]"
    assert (theirs.sheet.cells.dtypes == "str").all()
    assert len(kept.table) > 35
    pd.testing.assert_frame_equal(kept.table, spelled.table, check_exact=True)
    pd.testing.assert_frame_equal(ours.rejects, theirs.rejects)
    assert (ours.warnings, ours.extras) == (theirs.warnings, theirs.extras)

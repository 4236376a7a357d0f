import numpy as np
import pandas as pd
import pytest

from tests.samples import random_rides, save


def requests(people, times, lat, lon, **columns):
    rows = pd.DataFrame({"passenger_id": people, "start_at": times, "start_lat": lat, "start_lon": lon, **columns})
    return rows.assign(ride_id=rows["passenger_id"] + "-" + rows.index.astype("str"))


@pytest.mark.slow
def test_spots_are_ranked_by_people_unserved_and_by_how_dense_their_pickups_are(workspace, tmp_path):
    mornings = pd.date_range("2024-01-01 08:00", periods=30, freq="D")
    evening = pd.date_range("2024-01-02 20:00", periods=30, freq="10s")
    names = np.char.add("n", np.arange(30).astype(str))
    planted = [
        requests(names[:6], mornings[:6], 45.0105, 10.0105),  # six people, once each
        requests("keen", evening, 45.0405, 10.0405),  # one person, 30 times
        requests(np.char.add("r", names), mornings, 45.0305, 10.0105, driver_id="d1"),  # a taxi rank
    ]
    workspace.load(save(tmp_path, pd.concat([random_rides(400), *planted])))
    unserved = workspace.query(name="unserved_spots").to_frame()
    assert unserved[["people", "unserved", "requests"]].values.tolist() == [[6, 6, 6], [1, 1, 30]]
    assert unserved["unserved"].sum() == workspace.unserved()["unserved"].sum()

    busiest = workspace.query(name="busiest_spots", parameters={"top": 1000}).to_frame()
    assert busiest.loc[0, ["lat", "lon"]].tolist() == pytest.approx([45.0305, 10.0105], abs=0.002)
    assert busiest["pickups"].sum() == 430
    spots = workspace.query("MATCH (s:Spot) RETURN s.km2 * (s.minute_to - s.minute_from) / 1440").rows
    assert np.sum(spots) == pytest.approx(0.05**2 * 111.2**2 * np.cos(np.radians(45)), rel=0.05)  # they tile the city

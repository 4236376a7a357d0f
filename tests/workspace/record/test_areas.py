import numpy as np
import pandas as pd
import pytest

from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.areas import area_centres, area_names
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests
from tests.samples import random_rides, save, write

pytestmark = pytest.mark.usefixtures("graphless")

# r3 and r4 give no zone. r3 is 300 m from the Docks, and r4 is 20 km from any zone.
ZONED = """\
ride_id,passenger_id,start_at,start_lat,start_lon,end_lat,end_lon,{start},{end}
r1,ann,2024-05-01 08:00,45.001,10.001,45.051,10.051,{a},{b}
r2,bob,2024-05-02 08:00,45.001,10.001,,,{a},
r3,cy,2024-05-03 08:00,45.053,10.053,45.002,10.002,,
r4,cy,2024-05-04 08:00,45.221,10.141,,,,
"""
POIS = """\
poi_id,name,category,lat,lon
1,Ann's place,Home (private),45.000,10.000
2,Opera,Theatre,45.003,10.003
3,Kiosk,Shop,45.008,10.008
4,Coffee Co,Cafe,45.060,10.060
5,Coffee Co,Cafe,45.220,10.140
"""


def record_of(workspace):
    return Record(Folder(workspace.path), Manifest.read(workspace.path / "manifest.json"))


def areas(workspace, end="start"):
    record = record_of(workspace)
    return area_names(record, record.table("rides"), end).fillna("").tolist()


@pytest.mark.parametrize(
    ("start", "end", "written", "named"),
    [
        ("origin_zone", "destination_zone", ("Old Town", "Docks"), ("Old Town", "Docks")),
        ("Pickup Community Area", "Dropoff Community Area", (6, 32), ("zone 6", "zone 32")),
        ("from_area_id", "to_area_id", (6, 32), ("zone 6", "zone 32")),
        ("distrito_origen", "distrito_destino", ("Lince", "Ate"), ("Lince", "Ate")),
    ],
)
def test_a_row_without_a_zone_takes_that_of_the_places_around_it(workspace, tmp_path, start, end, written, named):
    workspace.load(write(tmp_path, ZONED.format(start=start, end=end, a=written[0], b=written[1])))
    a, b = named
    assert areas(workspace) == [a, a, b, "45.22N 10.14E"]
    assert areas(workspace, "end") == [b, "", a, ""]


def test_rows_keep_their_own_zone_and_index_without_their_extra_columns(workspace, tmp_path):
    text = ZONED.format(start="zone", end="to_zone", a="Old Town", b="Docks")
    workspace.load(write(tmp_path, text + "r5,di,2024-05-05 08:00,45.001,10.001,,,Border,\n"))
    record = record_of(workspace)
    rows = passenger_requests(record).iloc[[4, 0]].set_axis([7, 7])
    assert list(area_names(record, rows).items()) == [(7, "Border"), (7, "Old Town")]
    assert area_names(record, rows.iloc[:0]).empty


def test_cells_are_named_after_public_places_and_no_two_alike(workspace, tmp_path):
    workspace.load(write(tmp_path, ZONED.format(start="time_zone", end="pickup_address", a="CET", b="1 Elm St")))
    assert areas(workspace)[1:3] == ["45.00N 10.00E", "45.06N 10.06E"]
    workspace.load(write(tmp_path, POIS, "pois.csv"), table="pois")
    assert areas(workspace)[1:] == ["Opera area", "Coffee Co area (45.06N 10.06E)", "Coffee Co area (45.22N 10.14E)"]


@pytest.mark.slow
def test_more_rides_change_no_name(workspace, tmp_path):
    rides = random_rides(400).assign(start_lon=lambda rides: rides["start_lon"] - 10.02)  # across longitude 0
    workspace.load(save(tmp_path, rides[:40].assign(end_lon=0.01)))
    before = areas(workspace)
    workspace.load(save(tmp_path, rides[40:].assign(end_lon=0.01), "more.csv"))
    after = pd.Series(areas(workspace))
    assert after[:40].tolist() == before
    assert (rides.groupby(after)[["start_lat", "start_lon"]].agg(np.ptp) <= 0.02).all(axis=None)


def test_the_centre_of_an_area_with_one_pickup_is_not_that_pickup():
    rows = pd.DataFrame({"start_lat": [45.00312], "start_lon": [10.01789]})
    assert area_centres(rows, pd.Series(["Docks"])).loc["Docks"].tolist() == [45.0, 10.02]

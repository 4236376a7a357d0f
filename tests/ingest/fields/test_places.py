import pytest

from ridegraph import InputError
from tests.samples import read, stored, write

pytestmark = pytest.mark.usefixtures("graphless")
ENDS = "start_lat,start_lon,end_lat,end_lon"


@pytest.fixture
def placed(tmp_path):
    def file(header, *places):
        rows = "".join(f"a,2024-05-01 08:0{i},{place}\n" for i, place in enumerate(places))
        return write(tmp_path, f"passenger_id,start_at,{header}\n{rows}")

    return file


def ends(table):
    return table[ENDS.split(",")].fillna(-1).to_numpy().tolist()


def test_null_island_swaps_and_strays(placed):
    rows = ["45,10,46,11", "45,10,0,0", "10,45,10.1,45.1", "45,10,-33,151", "60,30,45,10", "45° N,10E,45,", "0,0,45,10"]
    intake = read(placed(ENDS, *rows), allow_rejects=True)
    unknown = [45, 10, -1, -1]
    assert ends(intake.table) == [[45, 10, 46, 11], unknown, [45, 10, 45.1, 10.1], unknown, [60, 30, 45, 10], unknown]
    for expected in (
        "in row 3, puts the place at 0, 0",
        "swapped back in 1 place. The first is in row 4",
        "in row 5, puts the place over 500 km",
        "kept 1 place over 500 km from the others. The first is in row 6",
        "in row 7, has no longitude",
        "Row 8 has '0' in column 'start_lat', which puts the place at 0, 0",
    ):
        assert expected in " ".join(intake.accounts[0].warnings)


@pytest.mark.slow
def test_the_stored_city_shows_a_swapped_file_and_a_pairs_order(workspace, placed):
    pairs = ("pickup_point", '"10.1, 45.1"')
    with pytest.raises(InputError, match=r"row 2, column 'pickup_point'.*--point-order"):
        read(placed(*pairs))
    assert ends(read(placed(*pairs), point_order="lon-lat").table) == [[45.1, 10.1, -1, -1]]
    workspace.load(placed(ENDS, "45,10,,"))
    assert workspace.load(placed(*pairs)).warnings == []
    assert "swapped back" in workspace.load(placed("path", '"[[45.2,10.2],[0,0],[45.3,10.3]]"')).warnings[1]
    assert sorted(ends(stored(workspace))) == [[45, 10, -1, -1], [45.1, 10.1, -1, -1], [45.2, 10.2, 45.3, 10.3]]


@pytest.mark.slow
def test_a_file_from_another_city_or_with_wrong_signs_is_refused_but_one_with_strays_is_not(workspace, placed):
    workspace.load(placed(ENDS, "45,10,,"))
    with pytest.raises(InputError, match=r"around -12.00, -77.00.*for one city\. Load the file into another"):
        workspace.load(placed(ENDS, "-12,-77,,"))
    with pytest.raises(InputError, match="latitudes seem to have the wrong sign"):
        workspace.load(placed(ENDS, "-45,10,,"))
    (warning,) = workspace.load(placed(ENDS, "60,30,,", "60,30,,", "45.1,10,,")).warnings
    assert "kept 2 places over 500 km" in warning


def test_a_city_in_the_polar_ice_is_swapped_unless_the_order_is_given(placed):
    file = placed(ENDS, "78.2,15.6,,")
    assert ends(read(file).table)[0][:2] == [15.6, 78.2]
    assert ends(read(file, point_order="lat-lon").table)[0][:2] == [78.2, 15.6]


def test_any_column_of_points_can_be_mapped_and_an_address_is_no_point(placed):
    intake = read(
        placed("wo,dropoff_location", "POINT(10 45),12 High Street"), mapping={"start_lat": "wo", "start_lon": "wo"}
    )
    assert ends(intake.table) == [[45, 10, -1, -1]]
    assert intake.accounts[0].extras == {"dropoff_location": "labels"}

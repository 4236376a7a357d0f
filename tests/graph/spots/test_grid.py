import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.spots.grid import SpotGrid


def visits(seed, count):
    random = np.random.default_rng(seed)
    hub = random.normal([-12.1, -77.0], 0.01, (3, 2))[random.integers(3, size=count)]
    return *random.normal(hub, 0.004).T, random.normal(1400, 300, count) % 1440


def boxes(grid):
    return grid.tree.low[grid.tree.leaves], grid.tree.high[grid.tree.leaves]


def pairs(grid, kind):
    found = grid.neighbours().query("kind == @kind")
    return sorted(zip(found["source"], found["target"], strict=True))


grids = st.builds(
    lambda seed, count, least: SpotGrid.build(*visits(seed, count), min_visits=least),
    st.integers(0, 1000),
    st.integers(1, 400),
    st.integers(1, 30),
)


@given(grids)
def test_spots_cover_every_point_exactly_once(grid):
    low, high = boxes(grid)
    assert (high - low).prod(axis=1).sum() == (grid.tree.high[0] - grid.tree.low[0]).prod()
    cells = np.random.default_rng(0).integers(grid.tree.low[0], grid.tree.high[0], (500, 3))
    inside = ((low <= cells[:, None]) & (cells[:, None] < high)).all(axis=2)
    assert (inside.sum(axis=1) == 1).all()
    assert (grid.locate(*((cells + 0.5) * [0.001, 0.001, 10]).T) == inside.argmax(axis=1)).all()


@given(grids)
def test_neighbours_agree_with_comparing_every_pair(grid):
    low, high = boxes(grid)
    overlap = (low[:, None] < high) & (low < high[:, None])
    touch = (low[:, None] <= high) & (low <= high[:, None])
    follows = high[:, None, 2] % 144 == low[:, 2]
    expected = {
        "space": touch[:, :, :2].all(axis=2) & overlap[:, :, 2],
        "time": overlap[:, :, :2].all(axis=2) & (follows | follows.T),
    }
    for kind, linked in expected.items():
        assert pairs(grid, kind) == list(zip(*np.nonzero(linked & ~np.eye(len(grid), dtype=bool)), strict=True))


def test_every_spot_is_well_visited_and_busy_places_are_not_lumped():
    points = visits(0, 5000)
    grid = SpotGrid.build(*points, min_visits=20)
    counts = np.bincount(grid.locate(*points))
    assert counts.min() >= 20
    assert np.median(counts) < 40


def test_an_unmerged_cell_has_eight_neighbours_in_space_and_two_in_time():
    cells = np.stack(np.meshgrid(range(3), range(3), range(144)), axis=-1).reshape(-1, 3)
    grid = SpotGrid.build(*((cells + 0.5) * [0.001, 0.001, 10]).T, min_visits=1)
    middle = grid.locate([0.0015], [0.0015], [0])[0]
    assert grid.neighbours().set_index("source").loc[middle, "kind"].value_counts().to_dict() == {"space": 8, "time": 2}


def test_midnight_wraps():
    grid = SpotGrid.build([45] * 144, [10] * 144, np.arange(144) * 10, min_visits=1)
    last, first, after_midnight, before_midnight = grid.locate([45] * 4, [10] * 4, [1435, 5, 1445, -5])
    assert (after_midnight, before_midnight) == (first, last)
    assert first != last
    assert {(last, first), (first, last)} <= set(pairs(grid, "time"))


def test_strays_do_not_stretch_the_grid_but_still_get_a_spot():
    lat, lon, minute = visits(0, 1000)
    strays = ([40.4] * 50, [-3.7] * 50, [600] * 50)
    grid = SpotGrid.build(*map(np.append, (lat, lon, minute), strays))
    pd.testing.assert_frame_equal(grid.spots, SpotGrid.build(lat, lon, minute).spots)
    assert 0 <= grid.locate(*strays)[0] < len(grid)


def test_a_saved_grid_locates_alike(tmp_path):
    grid = SpotGrid.build(*visits(0, 1000), generation=3, degrees=0.002, minutes=30)
    grid.save(tmp_path / "grid.parquet")
    loaded = SpotGrid.load(tmp_path / "grid.parquet")
    pd.testing.assert_frame_equal(loaded.spots, grid.spots)
    assert (loaded.locate(*visits(1, 500)) == grid.locate(*visits(1, 500))).all()


@pytest.mark.slow
@given(st.integers(0, 1000), st.sampled_from([179.99, 180, 180.01]))
def test_a_city_on_the_antimeridian_gets_the_spots_that_it_would_anywhere_else(tmp_path_factory, seed, middle):
    lat, lon, minute = visits(seed, 300)
    elsewhere = lon + 77 + middle - 170
    straddling = (elsewhere + 170 + 180) % 360 - 180
    SpotGrid.build(lat, straddling, minute).save(path := tmp_path_factory.getbasetemp() / "straddling.parquet")
    grid, usual = SpotGrid.load(path), SpotGrid.build(lat, elsewhere, minute)
    assert (grid.locate(lat, straddling, minute) == usual.locate(lat, elsewhere, minute)).all()
    pd.testing.assert_frame_equal(grid.neighbours(), usual.neighbours())
    assert np.allclose(grid.spots["lon"] % 360, usual.spots["lon"] + 170, rtol=0, atol=1e-9)
    assert grid.spots["lon"].abs().max() <= 180


def test_a_spot_astride_the_antimeridian_lies_on_it():
    grid = SpotGrid.build([-16.8] * 6, [179.998, -179.998] * 3, [540] * 6)
    assert np.allclose(grid.spots["lon"].abs(), [180])

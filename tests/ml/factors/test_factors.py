import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.factors.bins import MISSING, FactorVocabulary
from ml.factors.ride_factors import ride_factors
from ml.history.asof import EventIndex
from ml.history.distance import trip_km
from ml.history.outcomes import Priors, Shrinkage
from ml.history.pace import Pace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data
from tests.samples import RIDES, random_rides, write

PRIORS = Priors(
    unhappy_stars=3,
    rating=Shrinkage(mean=4, passenger=1, driver=1),
    unhappy=Shrinkage(mean=0.1, passenger=1, driver=1),
    five_star_share=0.6,
    rated_share=0.5,
)


def factors_of(workspace):
    folder = Folder(workspace.path)
    data = ride_data(Record(folder, folder.manifest()))
    return ride_factors(data.rides, data.waypoints, data, PRIORS)


@pytest.fixture
def loaded(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    return workspace


keys = st.sampled_from([0, 2, -1])  # -1 is a missing key


@given(st.lists(st.tuples(keys, st.integers(0, 9), st.integers(1, 5))), st.lists(st.tuples(keys, st.integers(0, 10))))
def test_tallies_agree_with_counting_by_hand(events, questions):
    happened, asked = np.array(events, int).reshape(-1, 3).T, np.array(questions, int).reshape(-1, 2).T
    before = EventIndex(*happened[:2]).before(*asked)
    for (key, at), *found in zip(questions, before.count, *before.tally(happened[2].astype(float)), strict=True):
        earlier = [value for k, t, value in sorted(events, key=lambda event: event[1]) if k == key >= 0 and t < at]
        expected = [len(earlier), sum(earlier), np.mean(earlier[-3:]) if earlier else np.nan]
        assert list(found) == pytest.approx(expected, nan_ok=True)


@pytest.mark.slow
def test_history_holds_only_earlier_rides(loaded):
    factors = factors_of(loaded)  # rows: r1 ann, r2 ann, r2 bob, r3 ann
    assert list(factors.of("passenger")["passenger_prior_ratings"]) == [0, 1, 0, 2]
    assert list(factors.of("passenger")["passenger_mean_rating"]) == pytest.approx([4, 4.5, 4, 13 / 3])
    assert list(factors.of("driver")["driver_prior_rides"]) == [0, 1, 1, 0]
    assert list(factors.of("ride")["pair_prior_rides"]) == [0, 1, 0, 0]
    assert list(factors.of("ride")["other_passengers"]) == [0, 1, 1, 0]
    assert list(factors.of("passenger")["passenger_five_star_share"]) == pytest.approx([0.6, 0.7, 0.6, 0.56])
    assert list(factors.of("passenger")["passenger_rated_share"]) == pytest.approx([0.5, 0.75, 0.5, 2.5 / 3])


def test_the_usual_duration_ignores_meters_left_running():
    rides = random_rides(400)
    usual = 4 * (trip_km(rides) + 0.5) ** 0.8
    rides["end_at"] = rides["start_at"] + pd.to_timedelta(usual.mask(rides.index % 50 == 0, 3000), unit="min")
    assert np.allclose(Pace.fit(rides).usual(trip_km(rides)), usual, rtol=0.03)


@pytest.mark.slow
def test_a_rating_counts_from_when_it_was_given_and_never_for_its_own_ride(loaded, tmp_path):
    late = "ride_id,passenger_id,rated_at\nr1,ann,2024-05-02 12:00\nr2,ann,2024-05-02 08:01\n"  # bob boards at 08:05
    loaded.load(write(tmp_path, late))
    factors = factors_of(loaded)
    assert list(factors.of("passenger")["passenger_prior_ratings"]) == [0, 0, 0, 2]
    assert list(factors.of("driver")["driver_prior_ratings"]) == [0, 0, 0, 0]


@pytest.mark.slow
def test_profiles_join_by_time(loaded, tmp_path):
    profiles = "passenger_id,as_of,tier,age\nann,2024-05-02,basic,30\nann,2024-05-03,gold,\nbob,2024-06-01,gold,50\n"
    loaded.load(write(tmp_path, profiles), table="passengers")
    passenger = factors_of(loaded).of("passenger")
    assert list(passenger["tier"].fillna("")) == ["", "basic", "", "gold"]
    assert list(passenger["age"].fillna(0)) == [0, 30, 0, 30]


@pytest.mark.slow
def test_each_passenger_comes_last_in_their_own_party(loaded):
    assert factors_of(loaded).party().tolist() == [[-1, 0], [2, 1], [1, 2], [-1, 3]]


@pytest.mark.slow
def test_a_route_holds_the_stops_passed_while_on_board(loaded, tmp_path):
    loaded.load(write(tmp_path, "ride_id,at,lat,lon\nr2,2024-05-02 08:25,45.015,10.015\n"), table="stops")
    minutes = factors_of(loaded).route()[:, :, 2]
    np.testing.assert_equal(minutes, [[480, np.nan, 500], [480, np.nan, 500], [485, 505, 510], [1435, np.nan, 1445]])


@pytest.mark.slow
def test_a_moved_pickup_changes_what_follows_from_it(loaded):
    factors = factors_of(loaded)
    moved = factors.varied([{("spot", "start_lat"): np.full(4, 44.0105), ("spot", "start_lon"): 10.0105}, {}])
    assert moved.party().tolist()[4:] == [[-1, 4], [6, 5], [5, 6], [-1, 7]]
    assert moved.of("ride").iloc[4:].reset_index(drop=True).equals(factors.of("ride"))
    assert moved.route()[0, 0, 0] == 44.0105
    assert list(moved.of("ride").loc[0, ["distance_km", "speed_kmh"]]) == pytest.approx([111.2, 333.6], abs=0.1)
    assert factors.of("ride").loc[0, "distance_km"] == pytest.approx(1.36, abs=0.01)


def test_bins_separate_rare_values_and_forget_constants():
    frame = pd.DataFrame(
        {
            "mostly_zero": [0.0] * 970 + list(range(1, 31)),
            "mostly_full": list(range(30)) + [99.0] * 970,
            "label": ["a", "b"] * 499 + ["rare", None],
            "constant": 1.0,
        }
    )
    vocabulary = FactorVocabulary.fit(frame, bins=10)
    assert [factor.name for factor in vocabulary.factors] == ["mostly_full", "mostly_zero", "label"]
    codes = vocabulary.codes(frame)
    assert (codes[0] != codes[-3]).all()
    assert list(codes[-2:, 2]) == [MISSING, MISSING]
    assert (vocabulary.codes(pd.DataFrame({"label": ["new"]})) == MISSING).all()

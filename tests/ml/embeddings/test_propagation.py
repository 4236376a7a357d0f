"""The vectors that PHINE starts from, and the test that judges vectors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graph.spots.grid import SpotGrid
from ml.embeddings import propagation
from ml.embeddings.baselines import BASELINES
from ml.embeddings.evaluation import NeighbourTest
from ml.embeddings.propagation import CellVectors
from ml.history.visits import visits_of
from ml.promotion.gate import recall_falls_behind
from tests.districts import district_of, district_rides

CUT = pd.Timestamp("2025-04-01")
RIDES = district_rides(240)
VISITS = visits_of(RIDES.assign(at=RIDES["start_at"]))
IDS = pd.Index(VISITS["passenger_id"].unique())


def own_district_share(vectors):
    alike = vectors @ vectors.T - 9 * np.eye(len(vectors))
    return (district_of(IDS)[np.argsort(-alike)[:, :10]] == district_of(IDS)[:, None]).mean()


@pytest.mark.parametrize(("lat", "lon"), [(0, 0), (-120, 174.9), (25, -100)])
def test_people_of_one_district_are_neighbours_anywhere_on_earth(lat, lon):
    moved = VISITS.assign(lat=VISITS["lat"] + lat, lon=(VISITS["lon"] + lon + 180) % 360 - 180)
    assert own_district_share(CellVectors.fit(moved, 16).of_people(moved, "passenger", IDS)) > 0.99


def test_a_large_city_is_fitted_on_some_people_and_embeds_them_all(monkeypatch):
    whole = CellVectors.fit(VISITS, 16)
    monkeypatch.setattr(propagation, "_FITTED_VISITS", len(VISITS) // 3)
    some = CellVectors.fit(VISITS, 16)
    assert len(some.cells) < len(whole.cells)
    assert own_district_share(some.of_people(VISITS, "passenger", IDS)) > 0.99


def test_people_get_the_same_vectors_a_few_at_a_time(monkeypatch):
    cells, ids = CellVectors.fit(VISITS, 16), IDS[3:].append(pd.Index(["stranger"]))
    whole = cells.of_people(VISITS, "passenger", ids)
    monkeypatch.setattr(propagation, "_VISITS_AT_ONCE", len(VISITS) // 7)
    assert cells.of_people(VISITS, "passenger", ids) == pytest.approx(whole, abs=1e-6)
    assert whole.any(axis=1).tolist() == [True] * (len(ids) - 1) + [False]


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(1, 30))
def test_a_vector_depends_only_on_the_persons_own_visits(seed, count):
    random, cells = np.random.default_rng(seed), CellVectors.from_table(CellVectors.fit(VISITS[::5], 8).to_table())
    rows = random.choice(len(IDS), count, replace=False)
    alone = cells.of_people(VISITS.sample(frac=1, random_state=seed), "passenger", IDS[rows].append(pd.Index(["new"])))
    assert np.allclose(alone[:-1], cells.of_people(VISITS, "passenger", IDS)[rows], atol=1e-5)
    assert np.allclose(np.linalg.norm(alone, axis=1), [1] * count + [0], atol=1e-5)


def test_a_place_that_one_person_visits_is_not_stored():
    door = VISITS.query("passenger_id == 'p1'").assign(lat=53.0, lon=6.0, driver_id=None)
    assert CellVectors.fit(pd.concat([VISITS, door]), 8).cells.equals(CellVectors.fit(VISITS, 8).cells)


def test_recall_is_what_a_plain_loop_gives():
    test = NeighbourTest.of("passenger", VISITS, CUT, None)
    vectors = np.random.default_rng(0).normal(size=(len(test.ids), 4)) + 3 * np.eye(6)[district_of(test.ids), :4]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    place = list(zip(VISITS["lat"] // 0.004, VISITS["lon"] // 0.004, VISITS["minute"] // 360, strict=True))
    visits = VISITS.assign(place=place)
    before = visits[visits["at"] < CUT].groupby(["passenger_id", "place"]).size().unstack(fill_value=0).loc[test.ids]
    profiles = np.log1p(before).div(np.linalg.norm(np.log1p(before), axis=1), axis=0)
    found, later = test.recalls(vectors), visits[visits["at"] >= CUT].groupby("passenger_id")["place"].agg(set)
    for row, who in list(enumerate(test.ids))[:40]:
        seen = before.columns[before.loc[who] > 0]
        if not (new := later.get(who, set()) - set(seen)):
            assert who not in found
            continue
        votes = profiles.iloc[np.argsort(-(unit @ unit[row]))[1:31]].sum().drop(seen).astype(float)
        last = votes.nlargest(20).iloc[-1]  # ties for the last place may fall either way
        surely, maybe = (len(new & set(votes.index[votes > last + slack])) / len(new) for slack in (1e-5, -1e-5))
        assert surely - 1e-6 <= found[who] <= maybe + 1e-6


@pytest.mark.parametrize("entity", ["passenger", "spot"])
def test_every_baseline_beats_random_vectors_and_popularity_where_districts_matter(entity):
    test = NeighbourTest.of(entity, VISITS, CUT, SpotGrid.build(VISITS["lat"], VISITS["lon"], VISITS["minute"]))
    chance = test.recalls(np.random.default_rng(0).normal(size=(len(test.ids), 16))).mean()
    for method in BASELINES.values():
        assert test.recalls(method(test.counts)).mean() > 1.5 * max(chance, test.recalls_of_popularity().mean())


def test_only_a_sure_and_large_fall_in_recall_counts():
    random = np.random.default_rng(0)
    serving = pd.Series(random.uniform(0.2, 0.6, 400))
    assert recall_falls_behind(serving, serving * 0.8)
    assert not recall_falls_behind(serving, serving * 0.95)
    assert not recall_falls_behind(serving[:4], serving[:4] * [0, 1.5, 0.2, 1.4])
    assert not recall_falls_behind(serving * 0.8, serving)

"""What a store takes in, on both."""

from datetime import datetime

import numpy as np
import pytest

from tests.samples import QUICK, RIDES, random_rides, save, write

pytestmark = pytest.mark.slow


@pytest.fixture
def loaded(either_store, tmp_path):
    write(either_store.path, QUICK + "[grid]\nmin_visits = 1\n", "ridegraph.toml")
    either_store.load(write(tmp_path, RIDES))
    return either_store


def test_stops_follow_the_journey(loaded, tmp_path):
    loaded.load(write(tmp_path, "ride_id,at,lat,lon\nr2,2024-05-02 08:07,45.0005,10.0005\n"), table="stops")
    route = loaded.query("MATCH (:Ride {id: 'r2'})-[s:STOPPED_AT]->(x) RETURN s.position, x.lat ORDER BY s.position")
    positions, lats = zip(*route.rows, strict=True)
    assert positions == (0, 1, 2, 3, 4)
    assert lats == pytest.approx([45.0005, 45.0025, 45.0005, 45.0105, 45.0205])


def test_updates_leave_the_graph_that_a_rebuild_gives(loaded, tmp_path):
    def everything():
        found = loaded.query("MATCH (a)-[r]->(b) RETURN a, r, b").rows
        return sorted(str([sorted(part.items()) for part in row]) for row in found)

    before = everything()
    changes = "ride_id,passenger_id,driver_id,status,rating,end_lat,end_lon\n"
    changes += "r1,ann,,cancelled,,,\nr2,bob,,,5,45.0005,10.0005\nr5,cy,eve,,,,\n"
    loaded.load(write(tmp_path, changes))
    assert loaded.query("MATCH (r:Ride) RETURN r.id, r.rating ORDER BY r.id").rows == [
        ["r2", 4.5],
        ["r3", None],
        ["r5", None],
    ]
    updated = everything()
    loaded.rebuild()
    assert before != updated == everything()


def test_spots_keep_their_ids_until_a_new_grid_and_never_share_them(loaded, tmp_path):
    def spots():
        return {row[0] for row in loaded.query("MATCH (s:Spot) RETURN s.id").rows}

    first = spots()
    assert "outgrown" in loaded.load(save(tmp_path, random_rides(200))).warnings[-1]
    assert spots() == first
    loaded.rebuild(new_grid=True)
    assert len(spots()) > len(first)
    assert not spots() & first


def test_users_text_stays_text(either_store, tmp_path):
    odd = "o'hara\"}) DETACH DELETE n //\\ `é` <label>"
    rides = random_rides(5).assign(passenger_id=odd, **{'note`) X, é"': odd})
    either_store.load(save(tmp_path, rides))
    cypher = "MATCH (p:Passenger {id: $id})-[:TOOK]->(r) RETURN DISTINCT p.id, r.f_note_x_é"
    assert either_store.query(cypher, parameters={"id": odd}).rows == [[odd, odd]]


def test_training_writes_back_and_a_later_load_adds_its_scores(either_store, tmp_path):
    rides = random_rides(250)
    either_store.load(save(tmp_path, rides[:-1]))
    either_store.train(model="bias")
    either_store.load(save(tmp_path, rides[-1:]))
    predicted = either_store.predict(include_rated=True).sort_values("ride_id")
    scores = either_store.query(
        "MATCH (:Passenger)-[t:TOOK]->(r:Ride) "
        "RETURN r.predicted_rating, t.predicted_rating, t.unhappy_probability ORDER BY r.id"
    ).rows
    assert np.allclose(scores, predicted[["predicted_rating", "predicted_rating", "unhappy_probability"]])
    assert len(scores) == 250
    for label in ("Driver", "Passenger", "Spot"):
        vectors = either_store.query(f"MATCH (n:{label}) RETURN n.embedding ORDER BY n.id").rows
        assert np.allclose(np.squeeze(vectors), either_store.embeddings(label.lower()).drop(columns="id"))


def test_parameters_mean_the_same_on_both_stores(either_store, tmp_path):
    either_store.load(save(tmp_path, random_rides(3).assign(passenger_id="123")), timezone="America/Lima")
    cypher = "MATCH (:Passenger {id: $who})-[:TOOK]->(r) WHERE r.start_at < $until RETURN count(r)"
    parameters = {"who": np.int64(123), "until": datetime.fromisoformat("2024-01-01T05:15Z")}
    assert either_store.query(cypher, parameters=parameters).rows == [[2]]


def test_a_renamed_factor_is_renamed_in_the_graph(either_store, tmp_path):
    rides = random_rides(3).assign(car="van")
    either_store.load(save(tmp_path, rides))
    either_store.load(save(tmp_path, rides.assign(cart="van")), ignore=["car"])
    (ride,) = either_store.query("MATCH (r:Ride) RETURN r LIMIT 1").rows[0]
    assert {"f_car", "f_cart"} & ride.keys() == {"f_cart"}

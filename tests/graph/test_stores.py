"""The contract of a store, run on both."""

from datetime import datetime

import numpy as np
import pytest

from ridegraph import InputError
from tests.samples import QUICK, RIDES, random_rides, save, write


@pytest.fixture
def loaded(either_store, tmp_path):
    write(either_store.path, QUICK + "[grid]\nmin_visits = 1\n", "ridegraph.toml")
    either_store.load(write(tmp_path, RIDES))
    return either_store


def edges(data, edge_type):
    source, target = data[edge_type].edge_index.numpy()
    ends = zip(data[edge_type[0]].id[source], data[edge_type[2]].id[target], strict=True)
    return dict(zip(ends, data[edge_type].edge_weight.tolist(), strict=True))


def test_the_graph_has_the_documented_schema(loaded):
    def rows(cypher):
        return loaded.query(cypher).rows

    ride = {"_label": "Ride", "id": "r2", "start_at": "2024-05-02T08:00:00", "end_at": "2024-05-02T08:30:00"}
    assert rows("MATCH (d:Driver)-[:DROVE]->(r:Ride {id: 'r2'}) RETURN d, r") == [
        [{"_label": "Driver", "id": "dan", "f_driver_car": "van"}, ride | {"rating": 3.0, "f_fare": 7.0}]
    ]
    assert rows("MATCH (p)-[t:TOOK]->(r) RETURN r.id, p.id, t.rating ORDER BY r.id, p.id") == [
        ["r1", "ann", 5],
        ["r2", "ann", 4],
        ["r2", "bob", 2],
        ["r3", "ann", None],
    ]
    assert rows("MATCH (p)-[w:RODE_WITH]->(d) RETURN p.id, d.id, w.rides, w.weight ORDER BY p.id, d.id") == [
        ["ann", "dan", 2, 2 / 3],
        ["ann", "eve", 1, 1 / 3],
        ["bob", "dan", 1, 1],
    ]
    assert rows("MATCH (p)-[q:REQUESTED]->(:Spot) RETURN p.id, q.at, q.status ORDER BY q.at") == [
        ["cy", "2024-05-04T09:00:00", "cancelled"],
        ["cy", "2024-05-05T09:00:00", None],
    ]
    visited = rows("MATCH (n)-[v:VISITED]->(:Spot) RETURN n.id, sum(v.rides), sum(v.weight) ORDER BY n.id")
    assert visited == [[who, n, pytest.approx(1)] for who, n in (("ann", 8), ("bob", 4), ("dan", 6), ("eve", 2))]
    assert rows("MATCH (:Spot)-[n:NEXT_TO]->(:Spot) RETURN DISTINCT n.kind AS kind ORDER BY kind") == [
        ["space"],
        ["time"],
    ]


def test_stops_follow_the_journey(loaded, tmp_path):
    loaded.load(write(tmp_path, "ride_id,at,lat,lon\nr2,2024-05-02 08:07,45.0005,10.0005\n"), table="stops")
    route = loaded.query("MATCH (:Ride {id: 'r2'})-[s:STOPPED_AT]->(x) RETURN s.position, x.lat ORDER BY s.position")
    positions, lats = zip(*route.rows, strict=True)
    assert positions == (0, 1, 2, 3, 4)
    assert lats == pytest.approx([45.0005, 45.0025, 45.0005, 45.0105, 45.0205])


def test_patterns_recount_from_rides_before_a_time(loaded):
    together = ("passenger", "compatibility", "driver")
    assert edges(loaded.hetero_data(), together) == pytest.approx(
        {("ann", "dan"): 2 / 3, ("ann", "eve"): 1 / 3, ("bob", "dan"): 1}
    )
    early = loaded.hetero_data(before="2024-05-02 08:00")
    assert edges(early, together) == {("ann", "dan"): 1}
    assert (list(early["passenger"].id), list(early["driver"].id)) == (["ann"], ["dan"])
    assert list(edges(early, ("passenger", "trajectory", "spot")).values()) == [0.5, 0.5]


def test_each_pattern_has_only_its_own_edge_types(loaded):
    assert set(loaded.hetero_data().edge_types) == {
        ("spot", "spatial", "spot"),
        ("spot", "temporal", "spot"),
        ("passenger", "trajectory", "spot"),
        ("spot", "trajectory", "passenger"),
        ("spot", "preference", "driver"),
        ("driver", "preference", "spot"),
        ("spot", "preference", "passenger"),
        ("passenger", "preference", "spot"),
        ("passenger", "compatibility", "driver"),
        ("driver", "compatibility", "passenger"),
    }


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


def test_training_writes_back_and_a_later_load_keeps_it(either_store, tmp_path):
    rides = random_rides(400)
    either_store.load(save(tmp_path, rides[:399]))
    either_store.train()
    predicted = either_store.predict(include_rated=True).sort_values("ride_id")
    either_store.load(save(tmp_path, rides[399:]))
    scores = either_store.query(
        "MATCH (:Passenger)-[t:TOOK]->(r:Ride) "
        "RETURN r.predicted_rating, t.predicted_rating, t.unhappy_probability ORDER BY r.id"
    ).rows
    assert np.allclose(scores[:399], predicted[["predicted_rating", "predicted_rating", "unhappy_probability"]])
    assert scores[399] == [None] * 3
    for label in ("Driver", "Passenger", "Spot"):
        vectors = either_store.query(f"MATCH (n:{label}) RETURN n.embedding ORDER BY n.id").rows
        assert np.allclose(np.squeeze(vectors), either_store.embeddings(label.lower()).drop(columns="id"))


def test_named_queries_and_typed_parameters(loaded):
    assert loaded.query(name="passenger_rides", parameters={"passenger": "bob"}).rows == [
        ["r2", "2024-05-02T08:00:00", "dan", 2, None]
    ]
    assert [row[-1] for row in loaded.query(name="busiest_spots", parameters={"top": 2}).rows] == [2, 1]
    assert loaded.query(name="likely_unhappy_rides").rows == []
    later = "MATCH (r:Ride) WHERE r.start_at > $since RETURN r.id"
    assert loaded.query(later, parameters={"since": datetime(2024, 5, 3)}).rows == [["r3"]]
    with pytest.raises(InputError, match="--param since="):
        loaded.query(later)
    with pytest.raises(InputError, match="The query failed"):
        loaded.query("MATCH (n RETURN n")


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


def test_queries_are_limited_in_rows_time_and_memory(loaded):
    result = loaded.query("UNWIND range(1, 50) AS x RETURN x", limit=3)
    assert (result.rows, result.truncated) == ([[1], [2], [3]], True)
    slow = (
        "UNWIND range(1, 9999) AS a UNWIND range(1, 9999) AS b UNWIND range(1, 9999) AS c RETURN sum((a * b + c) % 7)"
    )
    with pytest.raises(InputError, match="stopped after 1 s"):
        loaded.query(slow, timeout=1)
    write(loaded.path, "[query]\nmemory_mib = 256\n", "ridegraph.toml")
    with pytest.raises(InputError, match="too much memory"):
        loaded.query("UNWIND range(1, 1000) AS x RETURN range(x, 50000)")


def test_the_engine_refuses_a_write_that_the_guard_missed(loaded, monkeypatch):
    from graph.query.guard import CheckedQuery

    with pytest.raises(InputError, match="read-only"):
        loaded.query("CREATE (:Driver {id: 'x'})")
    monkeypatch.setattr("ridegraph.jobs.query.check_query", lambda text: CheckedQuery(text, frozenset()))
    with pytest.raises(InputError, match=r"read-only|read access"):
        loaded.query("CREATE (:Driver {id: 'x'})")
    assert loaded.query("MATCH (d:Driver) RETURN count(d)").rows == [[2]]

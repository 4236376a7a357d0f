"""What a store answers, on both. No test here changes the graph, so they share one."""

from datetime import datetime

import pytest

from graph.query.guard import CheckedQuery
from ridegraph import InputError
from tests.samples import RIDES, quick_workspace, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["embedded", "neo4j"])
def each_store(request):
    """The address of an empty Neo4j, or None for the embedded store."""
    if request.param == "embedded":
        yield None
        return
    server = request.getfixturevalue("_server")
    with pytest.MonkeyPatch.context() as patch, server.driver() as driver:
        patch.setenv("RIDEGRAPH_NEO4J_PASSWORD", server.password)
        driver.execute_query("MATCH (n) DETACH DELETE n", database_="neo4j")
        yield server.uri


@pytest.fixture(scope="module")
def loaded(each_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    workspace = quick_workspace(folder / "workspace", "[grid]\nmin_visits = 1\n")
    workspace.load(write(folder, RIDES), neo4j=each_store)
    assert workspace.status().store == ("neo4j" if each_store else "embedded")
    return workspace


def edges(data, edge_type):
    source, target = data[edge_type].edge_index.numpy()
    ends = zip(data[edge_type[0]].id[source], data[edge_type[2]].id[target], strict=True)
    return dict(zip(ends, data[edge_type].edge_weight.tolist(), strict=True))


def test_the_graph_has_the_documented_schema(loaded):
    def rows(cypher):
        return loaded.query(cypher).rows

    ride = {"_label": "Ride", "id": "r2", "start_at": "2024-05-02T08:00:00", "end_at": "2024-05-02T08:30:00"}
    assert rows("MATCH (d:Driver)-[:DROVE]->(r:Ride {id: 'r2'}) RETURN d, r") == [
        [
            {"_label": "Driver", "id": "dan", "f_driver_car": "van"},
            ride | {"minutes": 30.0, "rating": 3.0, "f_fare": 7.0},
        ]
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
        ("passenger", "request", "spot"),
        ("spot", "request", "passenger"),
    }


def test_named_queries_and_typed_parameters(loaded):
    assert loaded.query(name="passenger_rides", parameters={"passenger": "bob"}).rows == [
        ["r2", "2024-05-02T08:00:00", "dan", 2, None]
    ]
    assert sorted(row[-1] for row in loaded.query(name="busiest_spots", parameters={"top": 2}).rows) == [1, 2]
    assert loaded.query(name="likely_unhappy_rides").rows == []
    later = "MATCH (r:Ride) WHERE r.start_at > $since RETURN r.id"
    assert loaded.query(later, parameters={"since": datetime(2024, 5, 3)}).rows == [["r3"]]
    with pytest.raises(InputError, match="--param since="):
        loaded.query(later)
    with pytest.raises(InputError, match="The query failed"):
        loaded.query("MATCH (n RETURN n")


def test_queries_are_limited_in_rows_time_and_memory(loaded, request):
    result = loaded.query("UNWIND range(1, 50) AS x RETURN x", limit=3)
    assert (result.rows, result.truncated) == ([[1], [2], [3]], True)
    slow = (
        "UNWIND range(1, 9999) AS a UNWIND range(1, 9999) AS b UNWIND range(1, 9999) AS c RETURN sum((a * b + c) % 7)"
    )
    with pytest.raises(InputError, match="stopped after 1 s"):
        loaded.query(slow, timeout=1)
    request.addfinalizer(write(loaded.path, "[query]\nmemory_mib = 256\n", "ridegraph.toml").unlink)
    with pytest.raises(InputError, match="too much memory"):
        loaded.query("UNWIND range(1, 1000) AS x RETURN range(x, 50000)")


def test_the_engine_refuses_a_write_that_the_guard_missed(loaded, monkeypatch):
    with pytest.raises(InputError, match="read-only"):
        loaded.query("CREATE (:Driver {id: 'x'})")
    monkeypatch.setattr("ridegraph.jobs.network.query.check_query", lambda text: CheckedQuery(text, frozenset()))
    with pytest.raises(InputError, match=r"read-only|read access"):
        loaded.query("CREATE (:Driver {id: 'x'})")
    assert loaded.query("MATCH (d:Driver) RETURN count(d)").rows == [[2]]

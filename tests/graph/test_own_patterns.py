import pytest

from ridegraph import InputError, Workspace
from tests.samples import CO_RIDERS, RIDES, write

EDGE = "RETURN 'passenger' AS source_type, p.id AS source, {} AS target_type, {} AS target, {} AS weight"


def drop_in(workspace, text, name="mine"):
    (workspace.path / "patterns").mkdir(exist_ok=True)
    return write(workspace.path / "patterns", text, f"{name}.cypher")


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    workspace = Workspace(folder / "workspace")
    workspace.load(write(folder, RIDES))
    return workspace


@pytest.mark.slow
def test_a_dropped_in_pattern_becomes_an_edge_type_cut_in_time(either_store, tmp_path):
    either_store.load(write(tmp_path, RIDES))
    drop_in(either_store, CO_RIDERS + "; // they had a driver in common")
    graph = either_store.hetero_data()
    assert graph.pattern_starts["mine"] == ["passenger"]
    assert list(graph["passenger"].id) == ["ann", "bob", "cy"]  # cy has only requested
    assert graph["passenger", "mine", "passenger"].edge_index.tolist() == [[0, 1], [1, 0]]
    assert ("passenger", "mine", "passenger") not in either_store.hetero_data(before="2024-05-02").edge_types


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("spatial", CO_RIDERS, "built-in pattern"),
        ("my pattern", CO_RIDERS, "Rename the file"),
        ("mine", CO_RIDERS.replace("start: passenger", "start: ride"), "cannot start at 'ride'"),
        ("mine", "MATCH (p:Passenger) DETACH DELETE p", "read-only"),
        ("mine", CO_RIDERS.replace("count(*)", "avg(r.`rating`)"), "line 4, column .* would let ratings"),
        ("mine", "MATCH (p)-[:RODE_WITH]->(d) " + EDGE.format("'driver'", "d.id", 1), "RODE_WITH"),
        ("mine", "MATCH (p)-[:TOOK]->()<--(d) " + EDGE.format("'driver'", "d.id", 1), "after the cut"),
        ("mine", "MATCH (p:Passenger)-[w]->(d:Driver) " + EDGE.format("'driver'", "d.id", "w.rides"), "no type"),
        ("mine", "MATCH (p:Passenger) -- (d:Driver) " + EDGE.format("'driver'", "d.id", 1), "no type"),
        ("mine", CO_RIDERS.replace("$before", "$until"), r"in place of \$until"),
        ("mine", "MATCH (p:Passenger) RETURN p.id AS source", "Return source_type, source"),
        ("mine", "MATCH (p:Passenger) " + EDGE.format("'car'", "'x'", 1), "row 1 has 'car' in target_type"),
        ("mine", "MATCH (p:Passenger) " + EDGE.format("'spot'", "'x'", 1), "row 1 has 'x' in target"),
        ("mine", "MATCH (p:Passenger) " + EDGE.format("'driver'", "'dan'", -1), "number above 0"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_named_with_its_fault(loaded, name, text, message):
    path = drop_in(loaded, text, name)
    try:
        with pytest.raises(InputError, match=f"{name}.cypher: .*{message}"):
            loaded.hetero_data()
    finally:
        path.unlink()


TAKEN = "MATCH (p:Passenger)-[:TOOK]->(r:Ride) "
TWO = "MATCH (p:Passenger)-[:TOOK]->(r)<-[:DROVE]-(d)-[:DROVE]->(s) "


def edges_of(workspace, text, before="2024-05-03"):
    path = drop_in(workspace, text + " " + EDGE.format("'driver'", "'dan'", 1))
    try:
        return workspace.hetero_data(before=before)["passenger", "mine", "driver"].edge_index.shape[1]
    finally:
        path.unlink()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (TWO + "WHERE r.start_at < $before", r"\(s\) would reach rides after the cut. Add s.start_at < \$before"),
        (TWO + "WHERE r.start_at < $before OR s.start_at < $before", "r.start_at"),
        (TWO + "WHERE r.start_at < $before AND s.start_at > r.start_at", "s.start_at"),
        (TAKEN + "WHERE r.start_at > $before", "r.start_at"),
        (TAKEN + "WHERE r.start_at <= $before", "r.start_at"),
        (TAKEN + "WHERE NOT r.start_at < $before", "r.start_at"),
        (TAKEN + "WHERE r.start_at < $before + interval('9 days')", "r.start_at"),
        (TAKEN + "WHERE r.start_at < $before MATCH (p)-[:TOOK]->(:Ride)", "Name it x"),
        (TAKEN + "WHERE r.start_at < $before AND NOT (p)-[:REQUESTED]->()", "x.at"),
        (TAKEN + "WHERE r.start_at < $before AND COUNT { MATCH (p)-[:TOOK]->(s) } > 1", "s.start_at"),
        (TAKEN + "WHERE r.start_at < $before WITH p MATCH (p)-[:TOOK]->(r)", "r.start_at"),
        (TAKEN + "WITH p, min(r.start_at) AS first WHERE first < $before", "r.start_at"),
        (TAKEN + "WITH p, r ORDER BY r.id LIMIT 2 WHERE r.start_at < $before", "r.start_at"),
        (TAKEN + "OPTIONAL MATCH (r)<-[:DROVE]-(d) WHERE r.start_at < $before", "r.start_at"),
        (TAKEN + "WHERE r.start_at < $before MATCH (p)-[:TOOK*2]-(:Passenger)", "Write out each step"),
    ],
)
def test_every_ride_and_request_must_be_bounded(loaded, text, advice):
    with pytest.raises(InputError, match=f"mine.cypher: .*{advice}"):
        edges_of(loaded, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        TWO + "WHERE $before > r.start_at AND (s.start_at <= r.start_at AND p.id <> '')",
        TAKEN + "MATCH (r)-[:STOPPED_AT]->()-[:NEXT_TO*0..1]->() WHERE r.end_at <= $before - interval('1 hour')",
        TAKEN + "WITH p, r.start_at AS at, r.minutes AS minutes WHERE at < $before AND minutes > 5",
        TAKEN + "WHERE r.start_at < $before OPTIONAL MATCH (p)-[q:REQUESTED]->() WHERE q.at < $before",
        TAKEN + "WHERE r.start_at < $before AND r.f_fare > 0 AND EXISTS { MATCH (r)<-[:DROVE]-() }",
    ],
)
def test_a_bound_may_be_written_in_any_sound_way(loaded, text):
    assert edges_of(loaded, text) == 2


@pytest.mark.slow
def test_a_persons_factor_is_refused_only_if_it_changed_after_the_cut(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES.replace("r3,ann,eve", "r3,ann,dan")))
    by_car = TAKEN + "MATCH (r)<-[:DROVE]-(d) WHERE r.start_at < $before AND d.f_driver_car = 'cab'"
    assert edges_of(workspace, by_car, before="2024-05-04") == 2
    with pytest.raises(InputError, match="latest f_driver_car, and for 1 of them that dates from after the cut"):
        edges_of(workspace, by_car, before="2024-05-03")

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


def test_a_dropped_in_pattern_becomes_an_edge_type_cut_in_time(either_store, tmp_path):
    either_store.load(write(tmp_path, RIDES))
    drop_in(either_store, CO_RIDERS + "; // they had a driver in common")
    graph = either_store.hetero_data()
    assert graph.pattern_starts["mine"] == ["passenger"]
    assert list(graph["passenger"].id) == ["ann", "bob"]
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

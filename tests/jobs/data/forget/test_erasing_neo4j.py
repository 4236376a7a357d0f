"""`forget` replaces the database of the workspace's own server, and clears or names a server that was left."""

import time

import pytest

from graph.server.local import LocalServer
from ridegraph import InputError
from tests.jobs.data.forget.search import holding
from tests.samples import RIDES, printed, write

# Neo4j packs a short text into a few bits a letter, where no search of bytes would find it.
ANN, BOB, CY = (f"Pax_{name}#4471-a-passenger-with-a-very-long-id" for name in ("Ann", "Bob", "Cy"))
FARE = 12.3456789
NAMED = RIDES.replace("ann", ANN).replace("bob", BOB).replace("cy", CY).replace(",12,", f",{FARE},")
PASSENGERS = "MATCH (p:Passenger) RETURN p.id ORDER BY p.id"
INVOICE = """{
    due: [date('2024-05-01')], at: datetime('2024-10-27T02:30+01:00[Europe/Rome]'), sent: datetime('2024-05-01T08:00Z'),
    opens: time('08:00+02:00'), closes: localtime('18:00:00.123456789'), seen: localdatetime('2024-05-01T08:00'),
    term: duration('P1M2DT3.5S'), place: point({latitude: 45, longitude: 10}), shelf: point({x: 1, y: 2, z: 3}),
    sums: [1.5, 2.0], count: 3, paid: true
}"""
THEIR_NODE = """
MATCH (i:Invoice:`Paid up`) UNWIND keys(i) AS key
RETURN [key, valueType(i[key]), [value IN [] + i[key] | toString(value)]] ORDER BY key
"""
THEIR_NOTES = "MATCH ()-[r]->() WHERE r.note IS NOT NULL RETURN [type(r), r.note] ORDER BY type(r)"
THEIR_LINKS = "MATCH (:Invoice)-[r:FOR]->(p:Passenger:Vip) RETURN [p.id, p.name, r.to] ORDER BY p.id"


@pytest.fixture
def own_server(java_and_maven, workspace):
    server = LocalServer(workspace.path / "neo4j")
    yield server
    if process := server.process():
        process.kill()


def ask(server, cypher):
    with server.bolt().driver() as driver:
        return [row[0] for row in driver.execute_query(cypher, database_="neo4j").records]


def test_nothing_stays_on_the_own_server_whether_killed_or_stopped(own_server, workspace, tmp_path, monkeypatch):
    workspace.load(write(tmp_path, NAMED))
    workspace.start_neo4j()
    ask(own_server, "CREATE INDEX theirs FOR (r:Ride) ON r.rating")
    ask(own_server, "CREATE CONSTRAINT theirs_too FOR (d:Driver) REQUIRE d.f_driver_car IS UNIQUE")
    write(own_server.home / "logs", f"A query for {ANN} failed", "query.log")
    assert any("transactions" in file for file in holding(workspace, ANN))

    ask(own_server, "CREATE (:Cohort {name: 'theirs'})")
    with pytest.raises(InputError, match=r"did not write.*nothing was erased"):
        workspace.forget(ANN)
    ask(own_server, "MATCH (n:Cohort) DELETE n")
    ask(own_server, f"CREATE (:Invoice:`Paid up` {INVOICE})")
    ask(own_server, "MATCH (p:Passenger), (i:Invoice) SET p:Vip, p.name = p.id CREATE (i)-[:FOR {to: p.id}]->(p)")
    ask(own_server, "MATCH (p:Passenger)-[r:TOOK|REQUESTED]->() SET r.note = p.id")
    invoice = ask(own_server, THEIR_NODE)

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalServer, "_launch", killed)
        workspace.forget(ANN)
    assert workspace.query(PASSENGERS).rows == [[ANN], [BOB], [CY]]  # it had not committed, and the server is back
    uri = workspace.neo4j_status().uri
    (warning,) = workspace.forget(ANN).warnings
    assert "What you added there was kept" in warning
    assert ask(own_server, THEIR_NODE) == invoice
    assert ask(own_server, THEIR_LINKS) == [[BOB] * 3, [CY] * 3]
    assert ask(own_server, THEIR_NOTES) == [["REQUESTED", CY], ["REQUESTED", CY], ["TOOK", BOB]]
    assert holding(workspace, ANN, FARE) == []
    assert (workspace.neo4j_status().uri, ask(own_server, PASSENGERS)) == (uri, [BOB, CY])
    assert {"theirs", "theirs_too"} <= set(ask(own_server, "SHOW INDEXES YIELD name"))

    workspace.stop_neo4j()
    assert any(file.startswith("neo4j/") for file in holding(workspace, BOB))
    assert workspace.forget(BOB).warnings == [warning]
    assert (holding(workspace, BOB), workspace.neo4j_status().running) == ([], False)
    workspace.start_neo4j()
    assert ask(own_server, PASSENGERS) == [CY]
    assert (ask(own_server, THEIR_NODE), ask(own_server, THEIR_LINKS)) == (invoice, [[CY] * 3])
    assert {"theirs", "theirs_too"} <= set(ask(own_server, "SHOW INDEXES YIELD name"))

    workspace.rebuild(embedded=True)
    own_server.process().kill()
    monkeypatch.setenv("PATH", "")  # a server that was left is emptied even where it can no longer start
    monkeypatch.delenv("JAVA_HOME", raising=False)
    while own_server.process():
        time.sleep(0.1)
    (warning,) = workspace.forget(CY).warnings
    assert "emptied without starting" in warning
    assert holding(workspace, CY) == []


@pytest.mark.parametrize("named_by", ["flag", "environment"])
def test_a_server_that_was_left_is_cleared(neo4j, workspace, tmp_path, monkeypatch, named_by):
    with monkeypatch.context() as patch:
        if named_by == "environment":
            patch.setenv("RIDEGRAPH_NEO4J_URI", neo4j.uri)
        workspace.load(write(tmp_path, NAMED), neo4j=neo4j.uri if named_by == "flag" else None)
        (warning,) = workspace.forget(ANN).warnings
        assert f"{neo4j.uri} was changed in place. Its transaction logs and freed pages were not reached" in warning
    workspace.rebuild(embedded=True)
    (warning,) = workspace.forget(BOB).warnings
    assert f"The graph was deleted from {neo4j.uri}" in warning
    assert neo4j.run("MATCH (n) RETURN n") == []
    assert workspace.forget(CY).warnings == []


def test_a_left_server_that_cannot_be_reached_is_named_until_it_is_cleared(neo4j, workspace, tmp_path, monkeypatch):
    workspace.load(write(tmp_path, NAMED), neo4j=neo4j.uri)
    with pytest.raises(InputError, match="store in use"):
        workspace.clear_neo4j(neo4j.uri)
    workspace.rebuild(embedded=True)
    with monkeypatch.context() as patch:
        patch.delenv("RIDEGRAPH_NEO4J_PASSWORD")
        (warning,) = workspace.forget(ANN).warnings
    assert f"{neo4j.uri} was not reached" in warning
    assert f"`ridegraph neo4j clear {neo4j.uri}`" in warning
    assert "was deleted" in printed("neo4j", "clear", neo4j.uri, "--workspace", workspace.path)
    assert neo4j.run("MATCH (n) RETURN n") == []
    assert workspace.forget(BOB).warnings == []

"""What only a server can get wrong: other people's data, logins, and writes that stop halfway."""

import shutil
import socket
import time
from pathlib import Path

import pytest

from graph.stores.neo4j_store import Neo4jStore
from ridegraph import InputError, RideGraphError, Workspace
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.stores import open_store
from tests.safety.samples import RIDES as MANY_RIDES
from tests.safety.samples import SETTINGS, fill_inbox
from tests.samples import RIDES, command, quick_workspace, save, snapshot, write

COUNT = "MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN count(DISTINCT n), count(r)"
LATE_RATING = "ride_id,rating\nr3,1\n"


@pytest.fixture
def on_neo4j(neo4j, workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    return workspace


def test_a_database_with_others_data_under_our_names_is_left_alone(neo4j, workspace, tmp_path):
    neo4j.run("CREATE (:Driver {id: 'theirs'})")
    with pytest.raises(InputError, match=r"did not write.*\(Driver\)"):
        workspace.load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    assert neo4j.run(COUNT) == [[1, 0]]
    assert not workspace.path.exists()


def test_data_added_under_our_names_stops_writes_and_rebuilds(neo4j, on_neo4j, tmp_path):
    neo4j.run("MATCH (a {id: 'ann'}) CREATE (a)-[:VISITED]->(:Shop)")
    held, files = neo4j.run(COUNT), snapshot(on_neo4j.path)
    for change in (lambda: on_neo4j.load(write(tmp_path, LATE_RATING)), on_neo4j.rebuild):
        with pytest.raises(InputError, match=r"did not write.*\(VISITED\)"):
            change()
    assert (neo4j.run(COUNT), snapshot(on_neo4j.path)) == (held, files)


def test_what_others_add_outlasts_loads_retrains_rebuilds_and_forgets(neo4j, tmp_path):
    def theirs():
        nodes = neo4j.run("MATCH (n:Scene|Vip) RETURN n.id, n.rank ORDER BY n.id")
        links = "MATCH (a)-[r]->(b) WHERE r.score IS NOT NULL OR r:SHOWS RETURN a.id, r.score, b.id, type(r) AS type"
        return nodes + neo4j.run(f"{links} ORDER BY a.id, type, b.id")

    neo4j.run("CREATE (:Scene {id: 'bloom'}), ()")
    workspace = quick_workspace(tmp_path / "workspace", SETTINGS)
    workspace.load(save(tmp_path, MANY_RIDES[:180]), neo4j=neo4j.uri)
    neo4j.run(
        "MATCH (a {id: 'p1'}), (b {id: 'p2'}), (s:Scene), (r:Ride {id: 'r00179'}) SET a:Vip, a.rank = 3 "
        "CREATE (a)-[:SIMILAR {score: 0.5}]->(b), (s)-[:SHOWS]->(r)"
    )
    neo4j.run("MATCH ({id: 'p1'})-[r:RODE_WITH|TOOK]->() SET r.score = 0.25")
    added = theirs()
    assert {row[-1] for row in added[2:]} == {"SIMILAR", "SHOWS", "RODE_WITH", "TOOK"}
    fill_inbox(workspace.path)
    for change in (workspace.retrain, workspace.undo, lambda: workspace.rebuild(new_grid=True)):
        change()
        assert theirs() == added
    assert workspace.status().run
    assert set(workspace.doctor()["status"]) == {"ok"}
    assert "logs and freed pages were not reached" in workspace.forget("p2").warnings[0]
    assert MANY_RIDES["passenger_id"][179] != "p2"
    assert theirs() == [row for row in added if "p2" not in row]
    workspace.rebuild(embedded=True)
    workspace.clear_neo4j(neo4j.uri)
    assert neo4j.run(COUNT) == [[2, 0]]


def test_properties_on_our_relationships_outlast_a_write_that_is_cut_short(neo4j, on_neo4j, tmp_path, monkeypatch):
    marked = "MATCH ()-[r]->() WHERE r.note IS NOT NULL OR r:DROVE RETURN type(r) AS t, properties(r) ORDER BY t"
    neo4j.run(
        "MATCH ()-[t:TOOK]->({id: 'r3'}), ({id: 'r2'})-[s:STOPPED_AT {position: 1}]->(), ()-[d:DROVE]->() "
        "SET t.note = 'called', s.note = 'one of three in its spot', d.weight = 2"
    )
    before = neo4j.run(marked)
    on_neo4j.load(write(tmp_path, LATE_RATING))
    assert neo4j.run(marked) == [*before[:-1], ["TOOK", {"note": "called", "rating": 1}]]
    on_neo4j.undo()
    assert neo4j.run(marked) == before

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Neo4jStore, "_send", interrupted)  # with every relationship deleted
        on_neo4j.rebuild()
    on_neo4j.rebuild()
    assert neo4j.run(marked) == before


def test_queries_run_as_the_reading_user_in_the_writers_home_database(neo4j, on_neo4j, monkeypatch):
    """Community has no roles, so this shows whose login is used, and not that the server keeps it from writing."""
    count = "MATCH (r:Ride) RETURN count(r)"
    monkeypatch.setenv("RIDEGRAPH_NEO4J_READ_USER", "analyst")
    with pytest.raises(InputError, match="Set both"):
        on_neo4j.query(count)
    monkeypatch.setenv("RIDEGRAPH_NEO4J_READ_PASSWORD", "only-for-reading")
    with pytest.raises(RideGraphError, match=r"refused the login\. Check RIDEGRAPH_NEO4J_READ_USER"):
        on_neo4j.query(count)
    neo4j.run("CREATE USER analyst SET PASSWORD 'only-for-reading' CHANGE NOT REQUIRED")
    try:
        assert on_neo4j.query(count).rows == [[3]]
    finally:
        neo4j.run("DROP USER analyst")
    folder = Folder(on_neo4j.path)
    with open_store(folder, folder.manifest(), print) as store:
        assert store.remote.database is None
        assert store.holds(folder.manifest().graph)
        address = store.address(folder.manifest().graph)
    assert (address["bolt"]["database"], len(address["bookmarks"])) == ("neo4j", 1)
    assert neo4j.password not in str(address)


def test_edges_are_the_same_however_they_are_paged(on_neo4j, monkeypatch):
    def edges():
        data = on_neo4j.hetero_data()
        return {kind: (data[kind].edge_index.tolist(), data[kind].edge_weight.tolist()) for kind in data.edge_types}

    whole, pages, run = edges(), set(), Neo4jStore._run
    monkeypatch.setattr("graph.stores.edge_pages._PAGE", 1)
    monkeypatch.setattr(Neo4jStore, "_run", lambda *a, **given: pages.add(given.get("first")) or run(*a, **given))
    assert edges() == whole
    assert pages >= {"ann", "bob", "cy", "dan", "eve"}


def test_another_workspace_or_a_copy_is_refused_but_a_moved_one_is_not(neo4j, on_neo4j, tmp_path):
    with pytest.raises(InputError, match="another workspace"):
        Workspace(tmp_path / "other").load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    copy = Workspace(shutil.copytree(on_neo4j.path, tmp_path / "copy"))
    with pytest.raises(InputError, match="another copy"):
        copy.load(write(tmp_path, LATE_RATING))
    shutil.rmtree(on_neo4j.path)
    copy.load(write(tmp_path, LATE_RATING))
    assert neo4j.run("MATCH (r:Ride {id: 'r3'}) RETURN r.rating") == [[1]]


def test_a_wrong_password_gives_one_line_and_is_never_stored(neo4j, on_neo4j, monkeypatch):
    assert not any(neo4j.password.encode() in (content or b"") for content in snapshot(on_neo4j.path).values())
    monkeypatch.setenv("RIDEGRAPH_NEO4J_PASSWORD", "not-the-password")
    done = command("query", "RETURN 1", "--workspace", on_neo4j.path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "refused the login" in line
    assert "not-the-password" not in line


@pytest.mark.slow
def test_a_server_that_is_down_gives_one_line(workspace, tmp_path):
    with socket.socket() as reserved:  # ours, and never listening
        reserved.bind(("127.0.0.1", 0))
        uri = f"bolt://127.0.0.1:{reserved.getsockname()[1]}"
        done = command("load", write(tmp_path, RIDES), "--neo4j", uri, "--workspace", workspace.path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"{uri} does not answer" in line
    assert not workspace.path.exists()


@pytest.mark.parametrize("uri", ["bolt://neo4j:hunter22@127.0.0.1:1", "not an address"])
def test_an_unusable_address_is_refused_without_repeating_a_password(workspace, tmp_path, uri):
    with pytest.raises(InputError) as refusal:
        workspace.load(write(tmp_path, RIDES), neo4j=uri)
    assert "hunter22" not in str(refusal.value)


def test_a_write_cut_short_is_never_read_and_is_repaired(on_neo4j, tmp_path, monkeypatch):
    send = Neo4jStore._send

    def send_then_fail(*arguments):
        send(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Neo4jStore, "_send", send_then_fail)
        with pytest.raises(KeyboardInterrupt):
            on_neo4j.load(write(tmp_path, LATE_RATING))
    rating = "MATCH (r:Ride {id: 'r3'}) RETURN r.rating"
    with begin_transaction(Folder(on_neo4j.path), "load"):
        assert on_neo4j.status().rated == 2
        with pytest.raises(RideGraphError, match="being updated"):
            on_neo4j.query(rating)
    assert on_neo4j.query(rating).rows == [[None]]


def test_a_load_sends_only_the_difference(neo4j, on_neo4j, tmp_path):
    sent = []
    Workspace(on_neo4j.path, progress=lambda *step: sent.append(step)).load(write(tmp_path, LATE_RATING))
    assert sent[-1] == ("Writing to Neo4j", 3, 3)  # the ride, and its TOOK deleted and created


def test_without_java_the_local_server_says_what_to_install(workspace, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(RideGraphError, match="needs Java 17"):
        workspace.start_neo4j()
    assert not workspace.path.exists()


def test_the_own_server_ends_a_query_with_a_vast_row(neo4j, on_neo4j):
    with pytest.raises(RideGraphError):
        on_neo4j.query("RETURN range(1, 300000000) AS vast", timeout=1)
    deadline = time.monotonic() + 60
    while any("AS vast" in query for (query,) in neo4j.run("SHOW TRANSACTIONS YIELD currentQuery") if query):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    ((home,),) = neo4j.run("SHOW SETTINGS 'server.directories.neo4j_home' YIELD value")
    assert "direct" in Path(home, "logs", "debug.log").read_text().partition("OutOf")[2][:200].lower()
    assert on_neo4j.query("MATCH (r:Ride) RETURN count(r)").rows == [[3]]


def test_undo_and_forget_reach_neo4j(neo4j, on_neo4j, tmp_path):
    seats = "MATCH (p:Passenger)-[t:TOOK]->(r) RETURN p.id, r.id, t.rating ORDER BY p.id, r.id"
    before = neo4j.run(seats)
    on_neo4j.load(write(tmp_path, LATE_RATING))
    on_neo4j.undo()
    assert neo4j.run(seats) == before
    on_neo4j.forget("ann")
    assert neo4j.run(seats) == [["bob", "r2", 2]]
    assert neo4j.run("MATCH (n) WHERE n.id IN ['ann', 'r1', 'r3'] RETURN n") == []

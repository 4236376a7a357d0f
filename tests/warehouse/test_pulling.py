"""Loading from a database, and pulling only what has changed since."""

import json
import shutil

import pandas as pd
import pytest

from ridegraph import InputError, RideGraphError, Workspace
from tests.samples import QUICK, quick_workspace, random_rides, snapshot, stored, write
from tests.warehouse.databases import PASSWORD, TELLTALE, holders_of_the_password, line_to

ALL = "SELECT * FROM trips"


def trips(count):
    """Rides that were each written to the database as they ended."""
    rides = random_rides(count)
    return rides.assign(updated_at=rides["end_at"])


@pytest.fixture
def pulls(workspace, monkeypatch, graphless):
    """Runs a retrain that trains nothing, and returns the rows read, added and updated by each of its loads."""
    monkeypatch.setattr("ridegraph.jobs.retrain.night._has_new_data", lambda manifest: False)
    for step in ("publish", "repair", "build_cache"):
        monkeypatch.setattr(f"ridegraph.jobs.retrain.night.{step}", lambda *_: None, raising=False)
    return lambda: [(each["rows_read"], each["added"], each["updated"]) for each in workspace.retrain().loaded]


@pytest.mark.slow
def test_a_query_read_in_pieces_stores_what_a_file_would(either_database, workspace, tmp_path, monkeypatch, graphless):
    monkeypatch.setattr("ridegraph.ingest.readers.sql.PIECE", 7)
    rides = random_rides(30).assign(car=[None] * 20 + ["van: 100%"] * 10, seats=[4, None, 6] * 10)
    either_database.add("trips", rides)
    counts = []
    from_sql = Workspace(tmp_path / "sql", progress=lambda stage, n, _: "database" in stage and counts.append(n))
    from_sql.load(sql=either_database.url, query=f"{ALL} WHERE ride_id NOT LIKE ':x%00:00';")
    rides.to_parquet(tmp_path / "rides.parquet")
    workspace.load(tmp_path / "rides.parquet")
    pd.testing.assert_frame_equal(stored(from_sql), stored(workspace))
    assert counts == [0, 7, 14, 21, 28, 30] and from_sql.sources().empty


@pytest.mark.slow
def test_postgresql_types_are_read_without_loss(postgres, workspace, graphless):
    query = """SELECT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid ride_id,
        12345678901234567890123::numeric passenger_id,
        7::bigint driver_id, '2024-05-01 08:00-05'::timestamptz start_at, '[[10, 45], [10.1, 45.1]]'::jsonb path,
        12.50::numeric fare, 4::smallint rating"""
    workspace.load(sql=postgres.url, query=query, timezone="America/Lima", point_order="lon-lat")
    ride = stored(workspace).iloc[0]
    assert ride[["ride_id", "passenger_id", "driver_id", "fare", "rating", "end_lat"]].tolist() == [
        *("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "12345678901234567890123", "7", 12.5, 4, 45.1)
    ]
    assert str(ride["start_at"]) == "2024-05-01 08:00:00-05:00"


@pytest.mark.slow
def test_a_retrain_pulls_new_rows_late_ratings_and_late_commits_and_nothing_else(either_database, workspace, pulls):
    rides = trips(60).assign(rating=3.0)
    latest = rides["updated_at"][:50].max()
    either_database.add("trips", rides[:50])
    loaded = workspace.load(sql=either_database.url, query=f"{ALL} -- every trip", changed_column="UPDATED_AT")
    assert (loaded.added, loaded.extra_columns) == (50, {})
    assert pulls() == []
    either_database.add("trips", rides[50:51].assign(updated_at=latest))
    either_database.add("trips", rides[51:52].assign(updated_at=latest - pd.Timedelta(minutes=50)))
    either_database.add("trips", rides[52:53].assign(updated_at=pd.NaT))
    assert pulls() == [(3, 3, 0)]
    either_database.run("UPDATE trips SET rating = 1, updated_at = '2024-02-01 00:00:00' WHERE ride_id = 'r00000'")
    either_database.run("UPDATE trips SET updated_at = '2999-01-01 00:00:00' WHERE ride_id = 'r00001'")
    assert pulls() == [(2, 0, 1)]
    either_database.add("trips", rides[53:].assign(updated_at=pd.Timestamp("2024-02-02")))
    assert (pulls(), pulls()) == ([(7, 7, 0)], [])
    assert stored(workspace)["rating"].tolist() == [1] + [3] * 59


@pytest.mark.slow
@pytest.mark.parametrize("change", ["{}", "'2024-03-0{}'", "'2024-03-01T0{}:00:00Z'", "{}.5"])
def test_ratings_may_come_from_a_history_with_any_ordered_column(sqlite, workspace, pulls, change):
    workspace.load(random_rides(3).drop(columns="rating"))
    add = "INSERT INTO stars VALUES ('r00000', {}, " + change + ")"
    sqlite.run("CREATE TABLE stars (ride_id, rating, version)", add.format(5, 1))
    workspace.load(sql=sqlite.url, query="SELECT * FROM stars", changed_column="version")
    sqlite.run(add.format(2, 7), add.format(4, 6))
    assert [read for read, *_ in pulls()] == [2]
    assert (pulls(), stored(workspace)["rating"][0]) == ([], 2)


@pytest.mark.slow
def test_undo_and_stop_end_the_pulling_and_an_undone_pull_stays_undone(sqlite, workspace, pulls, cli):
    sqlite.add("trips", (rides := trips(30))[:10])
    for _ in range(2):
        workspace.load(sql=sqlite.url, query=ALL, changed_column="updated_at")
    assert len(workspace.sources()) == 1
    workspace.undo()
    assert workspace.sources().empty

    cli("load", "--sql", sqlite.url, "--query", ALL, "--changed-column", "updated_at", "--workspace", workspace.path)
    sqlite.add("trips", rides[10:20])
    assert pulls() == [(10, 10, 0)]
    workspace.undo()
    assert pulls() == []
    cli("sources", "--stop", workspace.sources()["name"][0], "--workspace", workspace.path)
    sqlite.add("trips", rides[20:])
    assert (pulls(), len(stored(workspace))) == ([], 10)


@pytest.mark.slow
def test_unusable_rows_are_asked_for_again_until_they_are_mended(sqlite, workspace, pulls):
    sqlite.add("trips", (rides := trips(20))[:10])
    workspace.load(sql=sqlite.url, query=ALL, changed_column="updated_at")
    sqlite.add("trips", rides[10:].assign(start_lat=[None, *rides["start_lat"][11:]]))
    with pytest.raises(RideGraphError, match=r"1 of 10 rows cannot be used.*running its `load --sql` again"):
        pulls()
    sqlite.run("UPDATE trips SET start_lat = 45.01 WHERE start_lat IS NULL")
    assert pulls() == [(10, 10, 0)]


@pytest.mark.slow
def test_a_forgotten_passenger_leaves_the_query_and_is_not_pulled_again(sqlite, workspace, pulls):
    sqlite.add("trips", trips(10).assign(passenger_id=["ann", "bob"] * 5))
    workspace.load(sql=sqlite.url, query=f"{ALL} WHERE passenger_id IN ('ann', 'bob')", changed_column="updated_at")
    assert any("ridegraph sources" in warning for warning in workspace.forget("bob").warnings)
    assert "bob" not in workspace.sources()["query"][0]
    assert "seen" not in json.loads((workspace.path / "manifest.json").read_text())["record"]
    pulls()
    assert (pulls(), set(stored(workspace)["passenger_id"])) == ([], {"ann"})


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"query": "DELETE FROM trips RETURNING *"}, "Cannot read from"),
        ({"query": "SELECT * FROM tripz"}, "tripz"),
        ({"query": f"{ALL} WHERE 1 = 0"}, "no rows"),
        ({}, "both --sql URL and --query"),
        ({"query": ALL, "changed_column": 'x"; DROP TABLE trips; --'}, "no column named"),
        ({"query": ALL, "changed_column": "driver_id"}, "cannot tell which rows are newer"),
        ({"query": f"{ALL} -- password=x", "changed_column": "updated_at"}, "seems to hold a password"),
    ],
)
def test_a_bad_query_changes_neither_side(either_database, workspace, options, problem):
    either_database.add("trips", trips(3))
    with pytest.raises(InputError, match=problem):
        workspace.load(sql=either_database.url, **options)
    assert len(either_database.read("trips")) == 3 and not workspace.path.exists()


def test_reading_makes_no_sqlite_file(workspace, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        workspace.load(sql=f"sqlite:///{tmp_path}/none.db", query=ALL)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_connection_cut_while_reading_stores_nothing_and_loses_nothing(postgres, workspace, pulls, monkeypatch):
    monkeypatch.setattr("ridegraph.ingest.readers.sql.PIECE", 50)
    monkeypatch.setenv("RIDEGRAPH_SQL_PASSWORD", PASSWORD)
    postgres.add("trips", (rides := trips(1000))[:500])
    with line_to(postgres) as line:
        line.limit = 40_000
        with pytest.raises(RideGraphError, match="Try again"):
            workspace.load(sql=line.url, query=ALL, changed_column="updated_at")
        assert not workspace.path.exists()
        line.limit = float("inf")
        workspace.load(sql=line.url, query=ALL, changed_column="updated_at")
        postgres.add("trips", rides[500:])
        line.limit, before = 40_000, snapshot(workspace.path)
        with pytest.raises(RideGraphError, match=r"Nothing was pulled.*Try again"):
            pulls()
        assert line.cuts == 2 and snapshot(workspace.path) == before
        line.limit = float("inf")
        assert pulls() == [(500, 500, 0)]


@pytest.mark.slow
def test_from_one_postgresql_table_to_scores_in_another_twice(postgres, tmp_path, monkeypatch, cli):
    rides = trips(1100)
    postgres.add("trips", rides[:1000])
    settings = f'{QUICK}[retrain]\nout_sql = "{postgres.address}"\nout_table = "scores"\n'
    workspace = quick_workspace(tmp_path / "workspace", settings)
    with line_to(postgres) as line:
        said = cli(
            "load", "--sql", line.url, "--query", ALL, "--changed-column", "updated_at", "--workspace", workspace.path
        )
        whole = line.carried
        for variable in ("RIDEGRAPH_SQL_PASSWORD", "RIDEGRAPH_OUT_SQL_PASSWORD"):
            monkeypatch.setenv(variable, PASSWORD)
        said += cli("retrain", "--workspace", workspace.path)
        assert "Wrote 1,000 rows of scores to table 'scores'" in said and TELLTALE not in said
        assert postgres.run("SELECT count(*), count(predicted_rating) FROM scores") == [(1000, 1000)]

        late = rides.loc[rides["rating"].isna(), "ride_id"].iloc[0]
        postgres.add("trips", rides[1000:])
        postgres.run(f"UPDATE trips SET rating = 2, updated_at = '2024-02-01' WHERE ride_id = '{late}'")
        (pulled,) = workspace.retrain().loaded
        assert (pulled["rows_read"], pulled["added"], pulled["updated"]) == (101, 100, 1)
        assert line.carried < whole / 7

    scores, expected = postgres.read("scores").set_index("ride_id"), workspace.predict(include_rated=True)
    assert len(scores) == 1100 and scores.loc[late, "rating"] == 2 and set(scores["run"]) == {workspace.status().run}
    assert scores.loc[expected["ride_id"], "predicted_rating"].tolist() == pytest.approx(
        list(expected["predicted_rating"])
    )
    assert holders_of_the_password(workspace.path) == []
    assert "broken" not in set(workspace.doctor()["status"])

    postgres.run("DROP TABLE scores")  # and the line is down: the scores are still written
    with pytest.raises(RideGraphError, match="The rest of the retrain was done"):
        Workspace(shutil.copytree(workspace.path, tmp_path / "copy")).retrain()
    assert len(postgres.read("scores")) == 1100


def test_a_password_in_the_settings_is_refused_and_not_repeated(workspace, graphless):
    workspace.load(random_rides(3))
    write(
        workspace.path,
        f'[retrain]\nout_sql = "postgresql://a:{TELLTALE}@127.0.0.1/b"\nout_table = "t"',
        "ridegraph.toml",
    )
    with pytest.raises(InputError, match="RIDEGRAPH_OUT_SQL_PASSWORD") as raised:
        workspace.retrain()
    assert TELLTALE not in str(raised.value)

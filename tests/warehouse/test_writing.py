"""Writing a result to a table: whole or not at all, over nothing of the user's, and with names as text."""

import traceback

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from ridegraph import InputError, RideGraphError, write_sql
from ridegraph.cli.main import app
from tests.samples import RIDES, random_rides, write
from tests.warehouse.databases import PASSWORD, TELLTALE, line_to

FEW = pd.DataFrame({"id": ["a", "b"], "score": [0.5, 0.25]})


def test_values_keep_their_types_and_missing_ones_are_null(either_database):
    at = pd.to_datetime(["2024-05-01 08:00:01.5", None, "2024-05-02 00:00:00.0"])
    text = pd.Series(['=1+1, "é"\n\\.', None, ""], dtype="str")
    frame = pd.DataFrame({"text": text, "at": at, "n": pd.array([2**60, None, 0]), "x": [0.1, np.nan, -1e-300]})
    write_sql(frame.assign(yes=[True, False, True], more=[[1], None, {"a": 1}]), either_database.url, "t")
    assert either_database.run("SELECT text, n, x, yes, more FROM t") == [
        ('=1+1, "é"\n\\.', 2**60, 0.1, True, "[1]"),
        (None, None, None, False, None),
        ("", 0, -1e-300, True, '{"a": 1}'),
    ]
    assert pd.to_datetime(either_database.read("t")["at"]).tolist()[::2] == at.tolist()[::2]


@pytest.mark.slow
def test_a_time_with_a_zone_is_the_same_instant_in_postgresql(postgres):
    at = pd.Timestamp("2024-05-01 08:00", tz="America/Lima")
    write_sql(pd.DataFrame({"at": [at]}), postgres.url, "t")
    assert postgres.run("SELECT at FROM t") == [(at,)]


@pytest.mark.parametrize("name", ['t"; DROP TABLE kept; --', "Sales.Scores 100%", "select", ":a %(b)s ? 评分"])
def test_names_stay_text(either_database, name):
    either_database.add("kept", FEW)
    for rows in (FEW, FEW.head(1)):
        write_sql(rows.rename(columns={"id": name}), either_database.url, name)
    assert either_database.tables() == sorted(["kept", name])
    assert either_database.read(name).to_dict("list") == {name: ["a"], "score": [0.5]}


def test_a_refill_keeps_views_and_a_new_shape_replaces_only_our_own_table(either_database):
    write_sql(FEW, either_database.url, "t")
    either_database.run("CREATE VIEW best AS SELECT max(score) FROM t")
    write_sql(FEW.assign(score=[1.5, 2.5]), either_database.url, "t")
    assert either_database.run("SELECT * FROM best") == [(2.5,)]
    either_database.run("DROP VIEW best")
    write_sql(FEW[["id"]].head(0), either_database.url, "t")
    assert either_database.read("t").shape == (0, 1)

    either_database.add("rides", FEW)
    with pytest.raises(InputError, match="other columns"):
        write_sql(FEW[["id"]], either_database.url, "rides")
    assert either_database.read("rides").to_dict("list") == FEW.to_dict("list")


def test_a_row_that_is_refused_late_leaves_the_earlier_rows(either_database, monkeypatch):
    monkeypatch.setattr("ridegraph.warehouse.tables._PIECE", 1)
    either_database.run("CREATE TABLE t (score float CHECK (score < 1), id text)", "INSERT INTO t VALUES (0, 'old')")
    with pytest.raises(InputError, match="Cannot write table 't'"):
        write_sql(FEW.assign(score=[0.5, 7]), either_database.url, "t")
    assert either_database.run("SELECT id FROM t") == [("old",)]
    write_sql(FEW, either_database.url, "t")
    assert either_database.run("SELECT id, score FROM t") == [("a", 0.5), ("b", 0.25)]


@pytest.mark.slow
@pytest.mark.parametrize("table", ["same_shape", "other_shape", "new"])
def test_a_connection_cut_while_writing_leaves_the_database_as_it_was(postgres, table):
    write_sql(FEW, postgres.url, "same_shape")
    write_sql(FEW[["id"]], postgres.url, "other_shape")
    with line_to(postgres) as line, pytest.raises(RideGraphError, match="Try again") as raised:
        line.limit = 900_000  # within the second piece
        write_sql(pd.DataFrame({"id": "some ride", "score": np.zeros(150_000)}), line.url, table)
    assert line.cuts == 1 and not isinstance(raised.value, InputError)
    assert {name: len(postgres.read(name)) for name in postgres.tables()} == {"same_shape": 2, "other_shape": 2}


@pytest.mark.slow
def test_a_schema_is_named_apart_and_a_name_is_never_cut_short(postgres):
    postgres.run('CREATE SCHEMA "My marts"')
    for _ in range(2):
        write_sql(FEW, postgres.url, "t", schema="My marts")
    assert postgres.run('SELECT count(*) FROM "My marts".t') == [(2,)]
    with pytest.raises(InputError, match="shorter"):
        write_sql(FEW.rename(columns={"id": "é" * 32}), postgres.url, "t")


def commands_of(group):
    for command in group.commands.values():
        yield from commands_of(command) if hasattr(command, "commands") else [command]


def test_every_command_that_takes_out_takes_out_sql():
    flags = [{flag for option in each.params for flag in option.opts} for each in commands_of(get_command(app))]
    with_out = [each for each in flags if "--out" in each]
    assert len(with_out) > 20 and all({"--out-sql", "--out-table"} <= each for each in with_out)


def test_a_command_writes_a_table_with_or_without_a_file(either_database, workspace, tmp_path, cli, graphless):
    workspace.load(write(tmp_path, RIDES))
    workspace.suppress(["ann", "bob"])
    to_sql = ["suppress", "list", "--workspace", workspace.path, "--out-sql", either_database.url, "--out-table"]
    told = cli(*to_sql, "alone", "--json")
    assert (told["rows_written"], told["out"]) == (2, f"table 'alone' in {either_database.address}")
    cli(*to_sql, "both", "--out", tmp_path / "both.csv")
    for rows in (either_database.read("alone"), either_database.read("both"), pd.read_csv(tmp_path / "both.csv")):
        assert rows["passenger_id"].tolist() == ["ann", "bob"]


@pytest.mark.slow
def test_report_writes_its_page_to_the_file_and_its_figures_to_the_table(sqlite, workspace, tmp_path, cli, graphless):
    workspace.load(random_rides(300))
    flags = ["--out", tmp_path / "r.html", "--out-sql", sqlite.url, "--out-table", "t", "--workspace", workspace.path]
    told = cli("report", "--period", "2024-01-02", "--against", "2024-01-01", *flags, "--json")
    assert sqlite.run("SELECT change FROM t WHERE figure = 'rating'") == [(pytest.approx(told["rating_change"]),)]
    assert "<html" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_no_cohort_is_saved_if_its_table_cannot_be_reached(postgres, workspace, tmp_path, graphless):
    workspace.load(write(tmp_path, RIDES))
    wrong = postgres.parts.set(password=f"not-{TELLTALE}").render_as_string(hide_password=False)
    ids = write(tmp_path, "ann\nbob\n", "ids.csv")
    arguments = [
        "cohort",
        "create",
        "c",
        "--ids",
        ids,
        "--workspace",
        workspace.path,
        "--out-sql",
        wrong,
        "--out-table",
        "t",
    ]
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 1 and "password authentication failed" in done.output and TELLTALE not in done.output
    assert workspace.status().cohorts == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://analyst:x{0}@127.0.0.1:{1}/postgres",
        "postgres://analyst@127.0.0.1:{1}/postgres?password=x{0}",
        "postgresql://analyst:x@{0}@127.0.0.1:{1}/postgres",
        "postgresql://analyst@127.0.0.1:{1}/postgres?password=x@{0}",
        "postgresql://analyst:{0}",
        "postgresql+pg8000://analyst:{0}@127.0.0.1:{1}/postgres",
        "nothing://analyst:{0}@127.0.0.1:{1}/postgres",
        "host=127.0.0.1 password={0}",
    ],
)
def test_no_error_or_traceback_holds_the_password(_postgres, workspace, url):
    url = url.format(TELLTALE, _postgres.port)
    for attempt in (lambda: write_sql(FEW, url, "t"), lambda: workspace.load(sql=url, query="SELECT 1")):
        with pytest.raises(RideGraphError) as raised:
            attempt()
        assert TELLTALE not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("command", [["load"], ["loads", "--out"], ["loads", "--out-sql"]])
def test_a_url_in_the_wrong_place_is_not_repeated(command, tmp_path):
    url = f"postgresql://analyst:{PASSWORD}@127.0.0.1/rides"
    done = CliRunner().invoke(app, [*command, url, "--json", "--workspace", str(tmp_path / "w")])
    assert done.exit_code == 2 and "Error:" in done.output and TELLTALE not in done.output

import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app
from tests.samples import RIDES, answer, command, write

pytestmark = pytest.mark.slow


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ridegraph", "train", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--seed" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "pandas"}


def test_a_users_own_modules_in_the_current_folder_break_nothing(tmp_path):
    for name in ("app", "graph", "ml", "cypher"):
        write(tmp_path, "raise SystemExit('the wrong module')", f"{name}.py")
    assert answer("load", write(tmp_path, RIDES), cwd=tmp_path)["added"] == 6
    assert (tmp_path / "ridegraph-workspace" / "manifest.json").exists()
    query = [sys.executable, "-m", "ridegraph", "query", "MATCH (r:Ride) RETURN count(r) AS n", "--json"]
    assert json.loads(subprocess.check_output(query, cwd=tmp_path)) == {
        "columns": ["n"],
        "rows": [[3]],
        "truncated": False,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["load", "absent.csv"], "absent.csv does not exist"),
        (["load", "absent.csv", "--map", "rating"], "not a pair"),
        (["status", "--workspace", "nowhere"], "no workspace at"),
        (["factors", "--out", "factors.xlsx"], ".csv or .parquet"),
        (["factors", "--run", "../other"], "no run '../other'"),
        (["factors", "--view", "pie"], "ranking, curves"),
        (["embeddings", "--entity", "car"], "no entity 'car'"),
        (["query", "MATCH (n) DELETE n"], "read-only"),
        (["query", "--name", "absent"], "busiest_spots"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(_trained, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("RIDEGRAPH_WORKSPACE", str(_trained.path))
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_only_debug_shows_a_traceback(trained):
    for file in trained.path.glob("runs/*/factors.parquet"):
        file.write_text("damaged")
    plain, debug = (command("factors", "--workspace", trained.path, *flag) for flag in (["--json"], ["--debug"]))
    assert plain.returncode == debug.returncode == 1
    assert "error" in json.loads(plain.stdout)
    assert "Traceback" not in plain.stderr
    assert "Traceback" in debug.stderr


def test_query_parameters_are_typed_and_results_can_be_saved(_trained, tmp_path):
    parameters = ["n=3", 'id="3"', "code=007", "day=2024-05-31"]
    flags = [part for parameter in parameters for part in ("--param", parameter)]
    cypher = "RETURN $n + 1 AS n, $id AS id, $code AS code, $day AS day, [1, 2] AS pair"
    result = answer("query", cypher, *flags, "--out", tmp_path / "out.parquet", "--workspace", _trained.path)
    assert result["rows"] == [[4, "3", "007", "2024-05-31T00:00:00", [1, 2]]]
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[0].tolist() == [
        4,
        "3",
        "007",
        pd.Timestamp("2024-05-31"),
        "[1, 2]",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    in_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    load = [sys.executable, "-m", "ridegraph", "load", write(tmp_path, RIDES), "--workspace", tmp_path / "workspace"]
    shown = subprocess.check_output([sys.executable, "-c", in_terminal, *load], stdin=subprocess.DEVNULL).decode()
    assert "Drawing the spots" in shown
    assert "━" in shown
    assert "6 added" in shown

"""Small inputs that can be checked by eye, and ways to look at a workspace."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph import Workspace
from ridegraph.cli.main import app
from ridegraph.ingest.check_and_merge import merge_files, read_files
from ridegraph.jobs.data.load import LoadRequest, check_files
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record

needs_dgl = pytest.mark.skipif(sys.version_info >= (3, 12), reason="DGL 1.1.3 has no wheel for this Python")

# r2 is shared, r4 was cancelled, and r5 never got a driver.
RIDES = """\
ride_id,passenger_id,driver_id,start_at,end_at,start_lat,start_lon,end_lat,end_lon,status,rating,fare,driver_car
r1,ann,dan,2024-05-01 08:00,2024-05-01 08:20,45.0005,10.0005,45.0105,10.0105,done,5,10,van
r2,ann,dan,2024-05-02 08:00,2024-05-02 08:20,45.0005,10.0005,45.0105,10.0105,done,4,6,van
r2,bob,dan,2024-05-02 08:05,2024-05-02 08:30,45.0025,10.0025,45.0205,10.0205,done,2,8,van
r3,ann,eve,2024-05-03 23:55,2024-05-04 00:05,45.0105,10.0105,45.0005,10.0005,done,,12,cab
r4,cy,eve,2024-05-04 09:00,,45.0005,10.0005,,,cancelled,,,cab
r5,cy,,2024-05-05 09:00,,45.0005,10.0005,,,,,,
"""
CO_RIDERS = """\
// start: passenger
MATCH (a:Passenger)-[:TOOK]->(r:Ride)<-[:DROVE]-(:Driver)-[:DROVE]->(s:Ride)<-[:TOOK]-(b:Passenger)
WHERE r.start_at < $before AND s.start_at < $before AND a.id < b.id
RETURN 'passenger' AS source_type, a.id AS source, 'passenger' AS target_type, b.id AS target, count(*) AS weight
"""
QUICK = """\
[phine]
warm_up_steps = 10
max_epochs = 3
embedding_size = 16
members = 2
ofat_rides = 30
layout_landmarks = 24
"""


def write(folder, text, name="rides.csv"):
    path = folder / name
    path.write_text(text, encoding="utf-8", newline="")
    return path


def save(folder, frame, name="rides.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def read(*files, **options):
    """What a first load would store, without a workspace."""
    return check_files(Record(Folder(Path()), Manifest()), LoadRequest(files, **options), lambda *_: None)


def check_and_merge(sheets, table, stored, rules, options):
    files, rules = read_files(sheets, table, stored, rules, options)
    return merge_files(files, table, stored, stored.iloc[:0], rules, options)


def quick_workspace(path, settings=QUICK):
    path.mkdir()
    write(path, settings, "ridegraph.toml")
    return Workspace(path)


def random_rides(count, seed=0, passengers=60, drivers=12):
    """Rides ten minutes apart in which nothing is related to anything else."""
    random = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count) * 10, unit="min")
    places = {
        f"{end}_{axis}": centre + random.uniform(0, 0.05, count)
        for end in ("start", "end")
        for axis, centre in (("lat", 45), ("lon", 10))
    }
    return pd.DataFrame(
        {
            "ride_id": [f"r{i:05}" for i in range(count)],
            "passenger_id": [f"p{i}" for i in random.integers(passengers, size=count)],
            "driver_id": [f"d{i}" for i in random.integers(drivers, size=count)],
            "start_at": start,
            "end_at": start + pd.to_timedelta(random.integers(5, 40, count), unit="min"),
            **places,
            "rating": np.where(random.random(count) < 0.5, random.integers(1, 6, count), np.nan),
        }
    )


def stored(workspace, table="rides"):
    folder = Folder(workspace.path)
    record = Record(folder, folder.manifest())
    assert table in record.manifest.record
    return record.table(table)


def snapshot(folder):
    """Every file's bytes and every folder, less the empty lock file."""
    paths = (path for path in folder.rglob("*") if path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in paths}


def assert_same_graph(left, right):
    assert (left.node_types, left.edge_types) == (right.node_types, right.edge_types)
    for node_type in left.node_types:
        assert list(left[node_type].id) == list(right[node_type].id)
    for edge_type in left.edge_types:
        assert left[edge_type].edge_index.equal(right[edge_type].edge_index)
        assert left[edge_type].edge_weight.equal(right[edge_type].edge_weight)


def command(*arguments, cwd=None):
    """Run the installed `ridegraph` program."""
    program = Path(sys.executable).with_name("ridegraph")
    return subprocess.run([program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def answer(*arguments, cwd=None):
    done = command(*arguments, "--json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def printed(*arguments):
    """What a command prints, run in this process to spare the time of importing torch."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout

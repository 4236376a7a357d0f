"""Store a small workspace in today's format, with today's answers: `python -m tests.workspace.stored.make`.

Run it once for each format, before its release. Later releases must open the file, so it is never made again.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from ridegraph import Workspace, simulate_city
from ridegraph.workspace.manifest import FORMAT

STORED = Path(__file__).parent
SETTINGS = """\
[phine]
warm_up_steps = 10
max_epochs = 3
embedding_size = 8
layers = [16, 8]
members = 1
ofat_rides = 20
layout_landmarks = 24

[intent]
horizon = 48
max_epochs = 1
sequence_length = 6
embedding_size = 4
hidden_size = 8
trees = 15
tree_learning_rate = 0.1

[retrain]
settle_seconds = 0
"""
PATTERN = """\
// start: driver
MATCH (a:Driver)-[:DROVE]->(r:Ride)<-[:TOOK]-(:Passenger)-[:TOOK]->(s:Ride)<-[:DROVE]-(b:Driver)
WHERE r.start_at < $before AND s.start_at < $before AND a.id < b.id
RETURN 'driver' AS source_type, a.id AS source, 'driver' AS target_type, b.id AS target, count(*) AS weight
"""
GRAPH = """\
MATCH (p:Passenger)-[t:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
OPTIONAL MATCH (p)-[m:IN_COHORT]->(c:Cohort {name: 'weekly'})
RETURN r.id AS ride, p.id AS passenger, d.id AS driver, t.rating AS rating, t.predicted_rating AS predicted,
  m.arm AS arm, size(d.embedding) AS embedding ORDER BY ride, passenger
"""


def answers(workspace, rating_runs, intent_runs):
    """What later releases must say of a workspace too. Add questions, but change none. The last one alters it."""
    export = workspace.path / "expected" / "export.csv"
    for run in rating_runs:
        yield f"predict-{run}", workspace.predict(include_rated=True, run=run)
        yield f"factors-{run}", workspace.factors(run=run)
        yield f"embeddings-{run}", workspace.embeddings("driver", run=run)
    for run in intent_runs:
        yield f"intent-{run}", workspace.score_intent(run=run)
    yield "graph", workspace.query(GRAPH).to_frame()
    yield "loads", workspace.loads()
    yield "cohorts", pd.concat(wave.members.assign(name=wave.name, wave=wave.wave) for wave in workspace.cohorts())
    yield "next-wave", workspace.refresh_cohort("weekly", dry_run=True, allow_overlap=True).members
    yield "opt-outs", workspace.suppressed()
    yield "runs", workspace.runs()
    yield "nights", pd.DataFrame({"at": [night.at for night in workspace.retrain_reports()]}, dtype="str")
    yield "campaign", workspace.campaign_report(cohort="weekly").to_frame()
    # This file needs the remembered mapping, and holds the rides of someone who was forgotten.
    yield "export-again", _row(workspace.load(export, dry_run=True), "rows_read", "added", "updated", "unchanged")
    held = ("rides", "requests", "rated", "drivers", "passengers", "spots", "timezone", "run", "intent_run")
    yield "status", _row(workspace.status(), *held)
    yield "undo", _row(workspace.undo(), "load", "removed", "restored")
    yield "status-after-undo", _row(workspace.status(), *held)


def _row(result, *fields):
    return pd.DataFrame([{name: getattr(result, name) for name in fields}])


def fill(workspace):
    """Some of everything that a workspace can hold. Returns the names of its rating and intent runs."""
    files = simulate_city(Path("city"), rides=700, seed=2)
    for name, text in {"ridegraph.toml": SETTINGS, "patterns/colleagues.cypher": PATTERN}.items():
        (workspace.path / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.path / name).write_text(text)
    rides = pd.read_csv(files.pop("rides"), dtype="str").rename(columns={"rating": "verdict"})
    rides = rides.sort_values("requested_at", kind="stable", ignore_index=True)
    leaver, first, late = rides["passenger_id"][0], rides[:-60], rides[-60:]
    pd.concat([first, first[:1].assign(ride_id="unusable", start_lat="north")]).to_csv("first.csv", index=False)
    late.to_csv("late.csv", index=False)
    first.dropna(subset="verdict")[-5:].assign(verdict=1).to_csv("mistake.csv", index=False)
    (workspace.path / "expected").mkdir()
    export = pd.concat([rides[rides["passenger_id"] == leaver], late[-10:]]).drop_duplicates()
    export.to_csv(workspace.path / "expected" / "export.csv", index=False)

    workspace.load("first.csv", mapping={"rating": "verdict"}, timezone="America/Lima")
    for table, file in files.items():
        workspace.load(file, table=table)
    workspace.load("mistake.csv")
    workspace.undo()
    rating = [workspace.train(model="phine").run, workspace.train().run]
    intent = [workspace.train_intent(model="blend").run]
    workspace.compare(models=["bias", "mean"], seeds=1)
    people = rides["passenger_id"].drop_duplicates()
    workspace.create_cohort(
        "weekly", top=0.5, holdout=0.3, suppress=list(people[1:4]), at=first["requested_at"].iloc[-99]
    )
    workspace.create_cohort("chosen", ids=list(people[:20]), holdout=0.3, allow_overlap=True)
    workspace.refresh_cohort("weekly", at=late["requested_at"].iloc[0], allow_overlap=True)
    workspace.repeat_cohort("chosen", 30)
    workspace.suppress([leaver, *people[20:23]])
    workspace.promote(rating[0])
    Path("inbox").mkdir()
    Path("late.csv").rename("inbox/late.csv")
    workspace.retrain("inbox")  # too little for the gate, so the serving run gets scores of its own
    workspace.forget(leaver, entity="passenger")  # last, because it leaves no previous state to store
    return rating, intent


def main():
    archive = STORED / f"format-{FORMAT}.zip"
    if archive.exists():
        sys.exit(f"{archive} is already stored. Delete it first only if format {FORMAT} has not been released.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        workspace = Workspace("workspace")
        runs = fill(workspace)
        for name, answer in answers(Workspace(shutil.copytree("workspace", "copy")), *runs):
            answer.to_parquet(workspace.path / "expected" / f"{name}.parquet", index=False)
        (workspace.path / ".lock").unlink(missing_ok=True)
        for file in filter(Path.is_file, workspace.path.rglob("*")):
            text = pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else file.read_bytes()
            if scratch.encode() in text:
                sys.exit(f"{file.relative_to(workspace.path)} holds a path of this machine.")
        shutil.make_archive(archive.with_suffix(""), "zip", workspace.path)


if __name__ == "__main__":
    main()

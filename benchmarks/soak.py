"""SIGKILL the commands that write at random moments, and hold the workspace against a twin that nothing disturbs.

python -m benchmarks.soak --store embedded [--kills 50] [--seed 0]

Each round gives both workspaces the next slice of a simulated city or late ratings, saves a cohort, runs a query that
needs the graph, or trains. The twin, which is always on the embedded store, runs first. The other is then killed three
times, each time at a moment drawn evenly from the time that the command takes, so later kills also fall on the clearing
up after earlier ones. After each kill it must hold a state that the twin passed through, and after a last, undisturbed
run, the same rows and graph as the twin and no leftovers.
"""

import argparse
import itertools
import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pytest

from ridegraph import InputError, Workspace, simulate_city
from tests.safety.kills import Command, Running, State, leftovers, run, running, state

SETTINGS = """\
[train]
model = "phine"
[phine]
warm_up_steps = 5
max_epochs = 1
embedding_size = 8
members = 1
ofat_rides = 20
layout_landmarks = 10
[retrain]
inbox = "inbox"
settle_seconds = 0
intent = false
min_ratings = 30
"""
FIRST_RIDES, SLICE, KILLS_A_ROUND = 600, 50, 3


def commands(rides: pd.DataFrame, scratch: Path, inboxes: list[Path]) -> Iterator[Command]:
    for number in itertools.count():
        first, second = (rides[FIRST_RIDES + (2 * number + part) * SLICE :][: SLICE * 2] for part in (0, 1))
        first.to_csv(file := scratch / f"{number}.csv", index=False)  # half of them may have come before
        yield Command("load", (file,))
        late = first.loc[first["rating"].isna() & (first["status"] == "completed"), ["ride_id", "passenger_id"]]
        late.head(3).assign(rating=2).to_csv(file := scratch / f"late-{number}.csv", index=False)
        yield Command("load", (file,))
        yield Command("create_cohort", (f"c{number}",), {"random": True, "size": 5})
        yield Command("query", ("MATCH (r:Ride) RETURN count(r)",))
        for inbox in inboxes:
            second.to_csv(inbox / f"{number}.csv", index=False)
        yield Command("retrain")
        yield Command("train", options={"seed": number})


def undisturbed(workspace: Path, command: Command) -> tuple[list[State], float]:
    """The state before it and after each commit, and the seconds that it took."""
    states, seconds = [state(workspace)], 0.0
    with running(workspace, command) as process:
        started = time.perf_counter()
        for step in process.steps():
            if int(step.partition(":")[0]) == len(states):
                seconds += time.perf_counter() - started
                states.append(state(workspace))
                started = time.perf_counter()
    if process.error:
        raise process.error
    return states, seconds + time.perf_counter() - started


def finish(process: Running) -> bool:
    """Let a command end, and say whether it ran. A cohort is refused if a killed command had saved it."""
    try:
        process.finish()
    except InputError as error:
        if "already a cohort" not in str(error):
            raise
        return False
    return True


def differences(found: State, expected: State) -> list[str]:
    """Return the tables, nodes and relationships that differ.

    A training that is repeated after its commit is turned towards the first, which moves an embedding's last bit, and
    now and then its rounding. So an embedding may be off by one in its last place.
    """
    tables = [name for name in found.rows | expected.rows if found.rows.get(name) != expected.rows.get(name)]
    if found.graph is None or expected.graph is None or len(found.graph) != len(expected.graph):
        return tables + ["the size of the graph"] * (found.graph != expected.graph)
    pairs = zip(sorted(map(_apart, found.graph)), sorted(map(_apart, expected.graph)), strict=True)
    return tables + [a for (a, x), (b, y) in pairs if a != b or x != pytest.approx(y, abs=1.5e-4)]


def _apart(line: str) -> tuple[str, list[float]]:
    """Split a line of `State.graph` into the rest and its embedding."""
    embedding = re.search(r'(?<=\["embedding", )\[.*?\]', line)
    return (line.replace(embedding[0], ""), json.loads(embedding[0])) if embedding else (line, [])


def judge(found: State, states: list[State], store: str) -> str:
    if same := [number for number, known in enumerate(states) if not differences(found, known)]:
        return "old" if same[0] == 0 else "new" if same[-1] == len(states) - 1 else "between two commits"
    if store == "neo4j" and found.graph is None and found.rows in [known.rows for known in states]:
        return "Neo4j marked as not whole"
    sys.exit(f"Lost: a kill left what the twin never held. {differences(found, states[-1])[:3]}")


def soak(
    victim: Workspace, twin: Workspace, rounds: Iterator[Command], kills: int, seed: int
) -> Counter[tuple[str, str]]:
    chance, store = random.Random(seed), victim.status().store
    tally: Counter[tuple[str, str]] = Counter()
    slower: defaultdict[str, float] = defaultdict(lambda: 1.0)  # than the twin, when it last ran from start to end
    while tally.total() < kills:
        command = next(rounds)
        states, seconds = undisturbed(twin.path, command)
        found = states[0]
        for attempt in range(min(KILLS_A_ROUND, kills - tally.total())):
            with running(victim.path, command, stepping=False) as process:
                started = time.perf_counter()
                if not process.kill(after=chance.uniform(0, seconds * slower[command.method])):
                    finish(process)
                    if not attempt:
                        slower[command.method] = (time.perf_counter() - started) / seconds
                    found = state(victim.path)
                    break
            found = state(victim.path)
            tally[command.method, judge(found, states, store)] += 1
        started = time.perf_counter()
        with running(victim.path, command, stepping=False) as process:
            has_run = finish(process)
        if found.rows == states[0].rows and differences(found, states[-1]):
            slower[command.method] = (time.perf_counter() - started) / seconds
        # A refused command commits nothing, and it is the next commit that clears what a kill left half removed.
        if wrong := differences(state(victim.path), states[-1]) + (leftovers(victim.path) if has_run else []):
            sys.exit(f"Lost: the {command.method} after the kills ended unlike the twin's. {wrong[:3]}")
        print(f"{tally.total()} kills, and a {command.method} that ended like the twin's", file=sys.stderr, flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--store", choices=["embedded", "neo4j"], default="embedded")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if any(name.startswith("RIDEGRAPH_NEO4J") for name in os.environ):
        parser.error("unset RIDEGRAPH_NEO4J_*: the soak starts a server of its own")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        city = simulate_city(
            scratch / "city", rides=FIRST_RIDES + 2 * SLICE * (arguments.kills + 2), seed=arguments.seed
        )
        rides = pd.read_csv(city["rides"], dtype="str").sort_values("start_at")
        rides[:FIRST_RIDES].to_csv(scratch / "first.csv", index=False)
        twin = Workspace(scratch / "twin")
        (twin.path / "inbox").mkdir(parents=True)
        (twin.path / "ridegraph.toml").write_text(SETTINGS, encoding="utf-8")
        twin.load(scratch / "first.csv")
        run(twin.path, Command("train"))
        victim = Workspace(shutil.copytree(twin.path, scratch / "victim"))
        try:
            if arguments.store == "neo4j":
                victim.start_neo4j()
            rounds = commands(rides, scratch, [victim.path / "inbox", twin.path / "inbox"])
            tally = soak(victim, twin, rounds, arguments.kills, arguments.seed)
            if len(faults := victim.doctor().query("status == 'broken'")):
                sys.exit(f"Lost: {' '.join(faults['finding'])}")
        finally:
            victim.stop_neo4j()
        nights = Counter(report.rating["outcome"] for report in victim.retrain_reports() if report.rating)
        print(pd.Series(tally).unstack(fill_value=0).to_string())
        print(
            f"Nothing lost in {tally.total()} kills. {victim.status().rides:,} simulated rides; nights: {dict(nights)}"
        )


if __name__ == "__main__":
    main()

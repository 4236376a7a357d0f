"""SIGKILL before each step that a command is seen to take, on the embedded store."""

import os
import shutil
import subprocess

import pytest

from ridegraph import InputError, RideGraphError, Workspace
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.safety.kills import Command, kill_at, leftovers, run, running, state
from tests.safety.samples import RETRAIN, RIDES, TRAIN, fill_inbox, later_rides
from tests.samples import save, snapshot

pytestmark = pytest.mark.xdist_group("neo4j")  # beside test_neo4j_failures.py, so that one server does the imports


def inbox_of(path):
    return sorted(str(file.relative_to(path)) for file in path.glob("inbox/**/*"))


def kill_at_every_step(start, command, scratch):
    """Returns the steps, and the folders that the undisturbed command and the runs after the kills ended with.

    Any writer begins by clearing up after a killed one. Kills that this brings to one state share their next run,
    which is made on the last of them, as that has the most to clear up.
    """
    twin = shutil.copytree(start, scratch / "twin")
    with running(twin, command) as process:
        states, steps = [state(start)], []
        for step in process.steps():
            steps.append(step)
            if int(step.partition(":")[0]) == len(states):
                states.append(state(twin))
    assert process.error is None
    assert states[0] != states[-1] == state(twin)
    assert all(found.graph for found in states)

    finished = {}
    for number, step in reversed(list(enumerate(steps))):
        wreck, commits = shutil.copytree(start, scratch / f"wreck {number}"), int(step.partition(":")[0])
        kill_at(wreck, command, step)
        assert state(wreck) == states[commits], step
        cleared = shutil.copytree(wreck, scratch / f"cleared {number}")
        with begin_transaction(Folder(cleared), "next"):
            pass
        for note in cleared.glob(".unreported-*"):  # which stays for the command that is run again
            note.unlink()
        assert leftovers(cleared) == [], step
        assert commits or snapshot(cleared) == snapshot(start), step
        if (outcome := (commits, *inbox_of(wreck))) not in finished:
            run(finished.setdefault(outcome, wreck), command)
            assert (state(wreck), inbox_of(wreck), leftovers(wreck)) == (states[-1], inbox_of(twin), []), step
    return set(steps), [twin, *finished.values()]


@pytest.mark.parametrize("compacts", [True, False])
def test_load(small, tmp_path, compacts):
    file = later_rides(tmp_path) if compacts else save(tmp_path, RIDES[170:171].assign(rating=1.5))
    assert len(Folder(small.path).manifest().files("rides")) == 2
    steps, ends = kill_at_every_step(small.path, Command("load", (file,)), tmp_path)
    assert {"0: write record", "1: remove what is outdated"} <= steps
    assert {len(Folder(end).manifest().files("rides")) for end in ends} == {1 if compacts else 3}


def test_a_query_killed_while_it_builds_the_graph_leaves_the_next_to_finish(small, tmp_path):
    small.load(later_rides(tmp_path))
    twin, count = shutil.copytree(small.path, tmp_path / "twin"), Command("query", ("MATCH (r:Ride) RETURN count(r)",))
    steps, whole = run(twin, count), state(twin)
    assert {"0: fill the embedded graph", "0: rename graph"} <= set(steps)
    for step in steps:
        kill_at(small.path, count, step)
        assert state(small.path) == whole, step
    assert small.query(*count.arguments).rows == [[259]]
    assert (state(small.path), snapshot(small.path).keys()) == (whole, snapshot(twin).keys())


@pytest.mark.parametrize("step", ["0: fill the embedded graph", "0: rename graph"])
def test_a_graph_that_is_being_built_does_not_outlive_a_forget(small, tmp_path, step):
    small.load(later_rides(tmp_path))
    with running(small.path, Command("query", ("RETURN 1",))) as process:
        for reached in process.steps():
            if reached == step:
                small.forget("p1")  # and so the builder holds no lock that a writer needs
    assert process.error is None
    assert [entry.name for entry in small.path.glob("graph/*")] == [Folder(small.path).manifest().graph]
    assert small.query("MATCH (p:Passenger) RETURN count(p)").rows == [[5]]


def test_train(small, tmp_path):
    steps, _ = kill_at_every_step(small.path, TRAIN, tmp_path)
    assert {"0: write runs", "0: rename manifest.json", "1: remove what is outdated"} <= steps


def test_retrain(small, tmp_path):
    fill_inbox(small.path)
    steps, ends = kill_at_every_step(small.path, RETRAIN, tmp_path)
    assert {"1: rename inbox", "1: write runs", "2: rename manifest.json", "3: rename graph"} <= steps
    for workspace in map(Workspace, ends):
        (report,) = workspace.retrain_reports()
        assert (report.finished, report.rating["outcome"], len(report.loaded)) == (True, "wait", 1)
        assert [entry["file"] for entry in report.set_aside] == ["bad.csv"]
        assert len(workspace.loads()) == 3


def test_an_undo_that_is_run_again_after_a_kill_takes_back_one_load(small, tmp_path):
    steps, ends = kill_at_every_step(small.path, Command("undo"), tmp_path)
    assert "1: remove what is outdated" in steps
    for workspace in map(Workspace, ends):
        assert workspace.loads()["undone"].tolist() == [False, True]
    assert workspace.undo().removed == 179  # once it has ended, the next is a new one


def test_an_undo_that_was_killed_takes_no_load_that_came_since(small, tmp_path):
    kill_at(small.path, Command("undo"), "1: remove what is outdated")
    small.load(later_rides(tmp_path))
    with pytest.raises(InputError, match="had already taken back"):
        small.undo()
    assert small.undo().files == ["later-2.csv"]


def test_a_rollback_that_is_run_again_after_a_kill_goes_one_run_back(small):
    first, second = small.status().run, small.train(embeddings_only=True).run
    small.train(embeddings_only=True)
    kill_at(small.path, Command("rollback"), "1: remove what is outdated")
    assert (small.rollback(), small.status().run) == (second, second)
    assert small.rollback() == first


def test_the_lock_names_another_process_and_ends_with_it(small, tmp_path):
    with running(small.path, Command("load", (later_rides(tmp_path),))) as process:
        assert "0: write record" in process.steps()
        with pytest.raises(RideGraphError, match=rf"`load` \(process {process.pid}\) on "):
            small.undo()
    assert small.prune_runs() == []


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("free_kib", [0, 32])  # too little for anything, and for the record
def test_a_full_disk_leaves_the_old_state_and_says_so(small, small_disk, tmp_path, free_kib):
    path, load = shutil.copytree(small.path, small_disk / "workspace"), Command("load", (later_rides(tmp_path),))
    with (filler := small_disk / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - 1024 * free_kib)
    with pytest.raises(RideGraphError, match=r"The disk that holds .* is full"):
        run(path, load)
    assert snapshot(path) == snapshot(small.path)
    if free_kib == 0:
        found = Workspace(path).doctor()
        assert found.loc[found["status"] != "ok", ["check", "status"]].to_numpy().tolist() == [["disk", "broken"]]
        filler.unlink()
        assert Workspace(path).load(*load.arguments).added == 79


def test_a_disk_too_full_for_the_graph_says_so_and_keeps_no_part_of_it(small, small_disk, tmp_path):
    small.load(later_rides(tmp_path))
    path, count = shutil.copytree(small.path, small_disk / "workspace"), Command("query", ("RETURN 1",))
    with (filler := small_disk / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - 1024 * 2300)
    with pytest.raises(RideGraphError, match=r"(?i)disk"):
        run(path, count)
    assert list((path / "graph" / Folder(path).manifest().graph).glob("[!.]*")) == []
    filler.unlink()
    run(path, count)

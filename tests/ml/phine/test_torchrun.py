"""`torchrun -m ridegraph train` with two CPU processes."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from ml.errors import CannotTrainError
from ml.phine.distributed import check_gpus
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.samples import QUICK, quick_workspace, random_rides, save, snapshot, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")

# With the paper's output there is no linear model to lean on, so the error shows what the network learned.
SETTINGS = QUICK.replace("members = 2", "members = 1").replace("max_epochs = 3", "max_epochs = 8")
SETTINGS += 'output = "sigmoid"\nlearning_rate = 0.003\ndropout = 0\n'
# torchrun's store listens on every interface, unless its process already has one on that port.
TORCHRUN = """\
import socket, sys
from torch.distributed import TCPStore, run

listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
store = TCPStore("127.0.0.1", port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
run.main(["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}", *sys.argv[1:]])
"""


@contextmanager
def torchrun(workspace):
    train = ["-m", "ridegraph", "train", "--model", "phine", "--device", "cpu", "--json", "--workspace", workspace.path]
    with psutil.Popen(
        [sys.executable, "-c", TORCHRUN, "--nproc-per-node=2", *train],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as launcher:
        try:
            yield launcher
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*launcher.children(), launcher):
                    process.kill()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A workspace trained by one process and then by two, and both results."""
    folder, rides, random = tmp_path_factory.mktemp("torchrun"), random_rides(1500), np.random.default_rng(1)
    rides["lateness"] = random.uniform(0, 20, len(rides))
    rides["rating"] = (5 - rides["lateness"] / 6 + random.normal(0, 0.5, len(rides))).round().clip(1, 5)
    companions = rides[::10].assign(passenger_id="companion", rating=None)
    workspace = quick_workspace(folder / "workspace", SETTINGS)
    workspace.load(save(folder, pd.concat([rides, companions])))
    alone = workspace.train(model="phine", device="cpu")
    with torchrun(workspace) as launcher:
        printed, logged = launcher.communicate(timeout=600)
        assert launcher.returncode == 0, logged
    return workspace, alone, json.loads(printed)


@pytest.mark.slow
def test_the_replicas_stay_equal_and_one_of_them_writes(shared):
    workspace, alone, together = shared
    assert {run.name for run in (workspace.path / "runs").iterdir()} == {alone.run, together["run"]}
    first, second = json.loads((workspace.path / "runs" / together["run"] / "run.json").read_text())["replicas"]
    assert first == second


def test_two_processes_reach_the_error_of_one(shared):
    _, alone, together = shared
    assert together["metrics"]["mse_ratio"] < 0.45
    assert together["metrics"]["mse"] == pytest.approx(alone.metrics["mse"], rel=0.15)
    assert together["metrics"]["mse"] != alone.metrics["mse"]


@pytest.mark.parametrize(("device", "gpus"), [("cuda:0", 1), ("cuda:1", 2)])
def test_two_processes_may_not_take_one_gpu(monkeypatch, device, gpus):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    with pytest.raises(CannotTrainError, match=f"This host has {gpus} for 2 processes"):
        check_gpus(torch.device(device))


def wait_until(launcher, condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert launcher.poll() is None, launcher.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
def test_a_killed_rank_leaves_the_workspace_whole(shared):
    workspace = shared[0]
    write(workspace.path, SETTINGS.replace("warm_up_steps = 10", "warm_up_steps = 999_999_999"), "ridegraph.toml")
    workspace.query("RETURN 1")  # builds the graph
    files, scores = snapshot(workspace.path), workspace.predict(include_rated=True)
    with torchrun(workspace) as launcher:
        wait_until(launcher, (workspace.path / ".writer").exists)
        (second,) = (child for child in launcher.children() if child.environ()["RANK"] == "1")
        waits = second.num_ctx_switches().voluntary
        wait_until(launcher, lambda: second.num_ctx_switches().voluntary > waits + 2000)  # it waits for every sum
        sockets = [found for process in (launcher, *launcher.children()) for found in process.net_connections()]
        assert {found.laddr.ip.removeprefix("::ffff:") for found in sockets} == {"127.0.0.1"}
        second.kill()
        launcher.communicate(timeout=600)
        assert launcher.returncode != 0
    pd.testing.assert_frame_equal(workspace.predict(include_rated=True), scores)
    with begin_transaction(
        Folder(workspace.path), "test"
    ):  # the lock is free, and taking it clears what a killed writer left
        pass
    assert snapshot(workspace.path) == files

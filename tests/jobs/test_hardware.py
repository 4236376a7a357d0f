"""Threads follow the size of the work, and a GPU that cannot be used gives way to the CPU. No GPU is needed here."""

import pytest
import torch
from threadpoolctl import threadpool_info

from ridegraph import InputError, InputWarning
from ridegraph.jobs import hardware
from ridegraph.jobs.rating import train_stages
from ridegraph.workspace.folder import Folder
from tests.samples import quick_workspace, random_rides, save, snapshot

without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that fails")


@pytest.fixture
def loaded(tmp_path):
    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(save(tmp_path, random_rides(60).drop(columns="rating")))
    return workspace


def threads(_=None):
    return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}


@pytest.mark.parametrize(("rows_for_more", "expected"), [(61, 1), (60, 3)])
def test_small_data_gets_one_thread_and_large_data_the_usable_cores(loaded, monkeypatch, rows_for_more, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(hardware, "_ROWS_FOR_MORE_THREADS", rows_for_more)
    monkeypatch.setattr(hardware.joblib, "cpu_count", lambda only_physical_cores: 3)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert hardware.computing(threads)(Folder(loaded.path)) == {expected}
        assert torch.get_num_threads() == 2
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        assert hardware.computing(threads)(Folder(loaded.path)) == {2}
    finally:
        torch.set_num_threads(before)


@pytest.mark.slow
@without_a_gpu
def test_a_gpu_that_is_listed_but_fails_is_named_and_left_unused(loaded, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(InputWarning, match=r"cannot use cuda:0: .+ The CPU is used instead"):
        assert hardware.choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"cannot use cuda:0: .+ Use --device cpu"):
        loaded.train(device="cuda")
    finding = loaded.doctor().set_index("check").loc["device"]
    assert finding["status"] == "warning" and "cannot use cuda:0" in finding["finding"]


@pytest.mark.slow
def test_a_gpu_that_fills_up_starts_the_training_again_on_the_cpu(loaded, monkeypatch):
    problem, fit = hardware.gpu_problem, train_stages.fit_embeddings

    def fit_or_fill_up(past, graph, options, progress):
        if options.device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return fit(past, graph, options, progress)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(hardware, "gpu_problem", lambda gpu: problem(gpu) if hardware._gpu_is_full.get() else None)
    monkeypatch.setattr(train_stages, "fit_embeddings", fit_or_fill_up)
    loaded.query("MATCH (r:Ride) RETURN count(r)")
    before = snapshot(loaded.path)
    with pytest.raises(InputError, match="ran out of memory"):
        loaded.train(device="cuda")
    assert snapshot(loaded.path) == before
    with pytest.warns(InputWarning, match="ran out of memory"):
        assert loaded.train().device == "cpu"

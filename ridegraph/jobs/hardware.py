"""The device and the number of threads that a job computes with."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import joblib
import torch
from threadpoolctl import threadpool_limits

from ml.errors import CannotTrainError
from ridegraph.errors import InputWarning
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_ROWS_FOR_MORE_THREADS = 300_000  # in the largest table
_gpu_is_full: ContextVar[bool] = ContextVar("gpu_is_full", default=False)


def computing(
    job: Callable[Concatenate[Folder, Arguments], Result],
) -> Callable[Concatenate[Folder, Arguments], Result]:
    """Make a job use the threads that its workspace's size is worth, and start again on the CPU if a GPU fills up.

    The job must leave nothing behind when it fails.
    """

    @wraps(job)
    def run(folder: Folder, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with _threads(thread_count(folder)):
            try:
                return job(folder, *arguments, **options)
            except torch.OutOfMemoryError:
                if torch.distributed.is_available() and torch.distributed.is_initialized():
                    raise  # the other processes are in the middle of a step
            torch.cuda.empty_cache()
            token = _gpu_is_full.set(True)
            try:
                return job(folder, *arguments, **options)
            finally:
                _gpu_is_full.reset(token)

    return run


def thread_count(folder: Folder) -> int:
    """Return the number of threads to compute with. OMP_NUM_THREADS decides it, if it is set.

    Small data gets one. Its steps are too short to share, and threads that spin between steps starve any other job on
    the same cores. Large data gets the cores that this process may use, within a container's limit.
    """
    if os.environ.get("OMP_NUM_THREADS"):
        return torch.get_num_threads()
    rows = Record(folder, folder.manifest()).row_counts().values() if folder.manifest_file.exists() else ()
    return joblib.cpu_count(only_physical_cores=True) if max(rows, default=0) >= _ROWS_FOR_MORE_THREADS else 1


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def choose_device(name: str) -> torch.device:
    """Return the device for a `--device` value: auto, cpu, cuda or cuda:N.

    With auto, a GPU that is there but cannot be used gives the CPU and an `InputWarning`.

    Raises:
        CannotTrainError: The value names no device, or a GPU that is absent or cannot be used.
    """
    kind, _, number = name.partition(":")
    if name not in ("auto", "cpu") and (kind != "cuda" or not (number or "0").isdecimal()):
        raise CannotTrainError(f"{name!r} is not a device. Use --device auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.device_count()):
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise CannotTrainError(f"PyTorch finds no GPU for --device {name}. Use --device cpu, or check the CUDA driver.")
    gpu = torch.device("cuda", int(number or 0))
    if not (problem := gpu_problem(gpu)):
        return gpu
    if name != "auto":
        raise CannotTrainError(f"{problem} Use --device cpu.")
    warnings.warn(f"{problem} The CPU is used instead.", InputWarning, stacklevel=2)
    return torch.device("cpu")


def gpu_problem(gpu: torch.device) -> str | None:
    """Return why a GPU that the system lists cannot be used, or None if a small product can be computed on it."""
    if _gpu_is_full.get():
        return "The GPU ran out of memory. A lower embedding_size or batch_size in ridegraph.toml would need less."
    try:
        torch.ones(8, 8, device=gpu).matmul(torch.ones(8, device=gpu)).sum().item()
    except RuntimeError as error:  # the system counts a GPU even when its driver is too old for this PyTorch
        cause = str(error).splitlines()[0].rstrip(".")
        return f"PyTorch {torch.__version__}, which is built for CUDA {torch.version.cuda}, cannot use {gpu}: {cause}."
    return None

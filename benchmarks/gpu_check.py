"""Run the CUDA tests, then time PHINE's steps on the GPU and on the CPU. Exits with 1 without a GPU, or on a failure.

python -m benchmarks.gpu_check [--device cuda] [--scale 1]

It needs only torch, torch-geometric, pandas, pyarrow, scipy, pydantic, safetensors, pytest and hypothesis. The network
is random, with about the node and edge counts of the simulated day.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ml.factors.bins import Bins, FactorVocabulary
from ml.factors.featuriser import RideTensors
from ml.phine.batches import pattern_batches, ride_batches
from ml.phine.config import PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.gradient_steps import GradientSteps
from ml.phine.kernels.lookups import summed_rows
from ml.phine.network import Phine

_TESTS = ["tests/ml/phine/test_steps.py", "tests/ml/phine/test_pattern_sampler.py"]
_NODES = {"driver": 100_000, "passenger": 700_000, "spot": 200_000}
_EDGES, _BATCH, _FACTORS, _BINS, _SECONDS = 2_000_000, 10_000, 25, 10, 5
_VOCABULARY = FactorVocabulary(factors=[Bins(name=str(i), edges=list(range(1, _BINS))) for i in range(_FACTORS)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cpu tries this script itself")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the numbers of nodes and edges")
    arguments = parser.parse_args()
    device = torch.device(arguments.device)
    if device.type == "cuda":
        if not torch.cuda.is_available():
            sys.exit(f"PyTorch {torch.__version__} finds no GPU that it can use, so nothing was checked.")
        print(f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    tests = [sys.executable, "-m", "pytest", "--quiet", "--noconftest", *_TESTS]
    failed = subprocess.run(tests, cwd=Path(__file__).parents[1], check=False).returncode
    on_cpu, on_device = (timings(each, arguments.scale) for each in (torch.device("cpu"), device))
    for name, seconds in on_device.items():
        ratio = on_cpu[name] / seconds
        print(
            f"{name}: {1000 * seconds:.1f} ms on {device}, {1000 * on_cpu[name]:.1f} ms on the CPU, {ratio:.1f} times"
        )
    sys.exit(1 if failed else 0)


def timings(device: torch.device, scale: float) -> dict[str, float]:
    """Return the seconds that each kind of step takes on a device, for a batch of 10,000."""
    torch.manual_seed(0)
    nodes, config = {entity: int(count * scale) for entity, count in _NODES.items()}, PhineConfig()
    network = Phine(dict.fromkeys([*nodes, "ride"], _VOCABULARY), nodes, config).to(device)
    steps = GradientSteps(network, {entity: _codes(nodes[entity]).to(device) for entity in nodes}, propagated=True)
    pairs = pattern_batches(ContextSampler("phine", _graph(nodes, int(_EDGES * scale)), config, device), _BATCH, 5)
    rides, rating = _rides(nodes).to(device), 1 + 4 * torch.rand(_BATCH, device=device)
    (batch,) = ride_batches(rides, [torch.arange(_BATCH, device=device)])
    table, codes = torch.randn(_VOCABULARY.size, 64, device=device, requires_grad=True), rides.ride_codes
    gradient = torch.randn(_BATCH, 64, device=device)
    summed = summed_rows(table, codes)
    work: dict[str, Callable[[], object]] = {
        "Pattern step": lambda: steps.pattern(next(pairs)),
        "Rating step": lambda: steps.rating(rides, batch, rating, 0.1),
        "Gradient of the look-ups, as in training": lambda: summed.backward(gradient, retain_graph=True),
        "The same by index_add_": lambda: torch.zeros_like(table).index_add_(
            0, codes.flatten(), gradient.repeat_interleave(_FACTORS, dim=0)
        ),
    }
    return {name: _seconds(step, device) for name, step in work.items()}


def _seconds(step: Callable[[], object], device: torch.device) -> float:
    """Return the mean time of a step over a few seconds, after a first that sets things up."""
    step()
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < _SECONDS:
        step()
        count += 1
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return (time.perf_counter() - started) / count


def _codes(*shape: int) -> Tensor:
    return (1 + torch.randint(_BINS, (*shape, _FACTORS)) + _BINS * torch.arange(_FACTORS)).int()


def _graph(nodes: dict[str, int], edges: int) -> HeteroData:
    graph = HeteroData()
    graph.pattern_starts = {"any": list(nodes)}
    for entity, count in nodes.items():
        graph[entity].num_nodes = count
    for other in ("driver", "spot"):
        index = torch.stack([torch.randint(nodes[entity], (edges,)) for entity in ("passenger", other)])
        for edge_type, ends in ((("passenger", "any", other), index), ((other, "any", "passenger"), index.flip(0))):
            graph[edge_type].edge_index, graph[edge_type].edge_weight = ends, torch.rand(edges)
    return graph


def _rides(nodes: dict[str, int]) -> RideTensors:
    return RideTensors(
        driver_codes=_codes(_BATCH),
        driver_node=torch.randint(nodes["driver"], (_BATCH,)),
        passenger_codes=_codes(_BATCH),
        passenger_node=torch.randint(nodes["passenger"], (_BATCH,)),
        ride_codes=_codes(_BATCH),
        party=torch.arange(_BATCH)[:, None],
        route=torch.randint(nodes["spot"], (_BATCH, 2)),
        route_codes=_codes(_BATCH, 2),
        start=torch.zeros(_BATCH, 2),
    )


if __name__ == "__main__":
    main()

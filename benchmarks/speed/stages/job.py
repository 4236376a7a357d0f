"""The time and memory of the whole job, from files to predictions, by command and stage. It is run once."""

from typing import Any

from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.timing import Timing, in_sequence, measure_stages
from ridegraph import Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.runs.rating_runs import Run

_WORTH_SAYING = 1  # seconds


def run(bench: Bench) -> None:
    with bench.city.empty() as workspace:
        files_to_predictions(bench, bench.city, workspace)


def files_to_predictions(bench: Bench, city: City, workspace: Workspace) -> Timing:
    """Load the city's files, train and predict, print each command's figures, and return the timing of it all."""
    commands: dict[str, list[object]] = {
        f"load {name}": ["load", file, "--table", name] for name, file in city.files.items()
    }
    commands["train"] = ["train", "--device", bench.device]
    commands["predict"] = ["predict", "--device", bench.device, "--out", workspace.path / "predictions.parquet"]
    parts = []
    for name, command in commands.items():
        stages = measure_stages(*command, "--workspace", workspace.path)
        parts.append(in_sequence(stages.values()))
        bench.report(name, parts[-1:])
        for stage, timing in stages.items():
            if timing.wall >= _WORTH_SAYING:
                bench.report(f"  {stage}", [timing])
    bench.report("whole job", [whole := in_sequence(parts)])
    status, metrics = workspace.status(), metrics_of(workspace)
    print(f"  {status.rides:,} rides, {status.rated:,} rated, {status.spots:,} spots")
    print(f"  test MSE {metrics['mse']:.4f} after {metrics['epochs']} epochs, the mean's {metrics['mse_of_mean']:.4f}")
    bench.memory("memory", city, whole.peak)
    return whole


def metrics_of(workspace: Workspace) -> dict[str, Any]:
    """Return the test metrics of the workspace's serving run."""
    folder = Folder(workspace.path)
    return Run.find(folder, folder.manifest()).summary["metrics"]

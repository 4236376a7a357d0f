"""The whole job from files to predictions, against the literal PHINE's training alone; and then OFAT, on that model.

The job is run once. OFAT is held against a full new prediction of the same rides for each factor.
"""

import json
from collections.abc import Callable, Sequence
from itertools import count
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.literal_phine import PAPER, LiteralPhine, LiteralTrainer, draw_pairs
from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.prepared import prepared
from benchmarks.speed.timing import Timing, measure, measure_command
from ml.rating.contexts import Contexts
from ml.rating.factors import Change, Factors
from ml.rating.model import RatingModel
from ml.rating.ofat import ofat
from ridegraph import Workspace
from ridegraph.jobs.predict import Scorer
from ridegraph.workspace.folder import Folder

_PEAK_GIB = {"day": 6, "week": 16}


def run(bench: Bench) -> None:
    with bench.city.empty() as workspace:
        whole = files_to_predictions(bench, bench.city, workspace)
        summary = json.loads((workspace.path / "runs" / str(workspace.status().run) / "run.json").read_bytes())
        for name, seconds in summary["timings"].items():
            print(f"    train, {name}: {seconds:.1f} s")
        _ofat(bench, Scorer.open(Folder(workspace.path), lambda *_: None, None, bench.device))
    if most := _PEAK_GIB.get(bench.city.size):
        bench.verdict("memory", f"{whole.peak:.1f} GiB, target under {most}", met=whole.peak < most)

    literal, error = _literal(bench)
    bench.speed_up("whole job", [whole], [literal], at_least=2)
    ours = summary["metrics"]["mse"]
    bench.verdict("test MSE", f"{ours:.4f} against the literal PHINE's {error:.4f}", met=ours <= error)


def files_to_predictions(bench: Bench, city: City, workspace: Workspace) -> Timing:
    """Each command's figures are printed."""
    commands: dict[str, list[object]] = {
        f"load {name}": ["load", file, "--table", name] for name, file in city.files.items()
    }
    commands["train"] = ["train", "--device", bench.device]
    commands["predict"] = ["predict", "--device", bench.device, "--out", workspace.path / "predictions.parquet"]
    parts = []
    for name, command in commands.items():
        parts.append(measure_command(*command, "--workspace", workspace.path))
        bench.report(name, parts[-1:])
    whole = Timing(sum(t.wall for t in parts), sum(t.cpu for t in parts), max(t.peak for t in parts))
    bench.report("whole job", [whole])
    return whole


def _literal(bench: Bench) -> tuple[Timing, float]:
    """Its training's time, and its error on the same test rides."""
    city, epochs = prepared(bench.city, bench.device), []
    torch.manual_seed(0)
    contexts = Contexts("phine", city.graph, PAPER, torch.device(bench.device))
    trainer = LiteralTrainer(LiteralPhine(city.widths, city.node_codes, PAPER).to(bench.device))
    pairs = (draw_pairs(contexts, PAPER.batch_size or 0, PAPER.negatives) for _ in count())
    timing = measure(lambda: epochs.append(trainer.fit(city.train, city.validation, pairs)))
    bench.report(f"literal PHINE, {epochs[0]} epochs of {len(city.train.rows):,} ratings", [timing])
    return timing, trainer.error(city.test)


def _ofat(bench: Bench, scorer: Scorer) -> None:
    factors = scorer.factors(scorer.past.sample())

    def ours() -> Timing:
        return measure(lambda: ofat(scorer.model, factors, 0, lambda done, total: None))

    def in_full() -> Timing:
        with patch("ml.rating.ofat.what_if", _predicted_anew):
            return ours()

    quick, baseline = bench.trials({"OFAT": ours, "OFAT by full predictions": in_full})
    bench.speed_up("OFAT", quick, baseline, at_least=4)


def _predicted_anew(
    model: RatingModel, factors: Factors, changes: Sequence[Change], output: int, _: Callable[[int, int], None]
) -> NDArray[np.float32]:
    outputs = np.stack([model.outputs(factors.varied([change]))[..., output].clip(1, 5) for change in [{}, *changes]])
    return outputs[1:] - outputs[0]

"""The whole job from files to predictions, against the literal PHINE's training alone; and then OFAT, on that model.

The job is run once. OFAT is held against a full new prediction of the same rides for each factor.
"""

from collections.abc import Sequence
from itertools import count
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.speed.bench import Bench
from benchmarks.speed.prepared import prepared
from benchmarks.speed.stages.job import files_to_predictions, metrics_of
from benchmarks.speed.timing import Timing, measure
from ml.factors.ride_factors import FactorChange, Factors
from ml.phine.context_pairs import ContextSampler
from ml.rating.explain.ofat import ofat
from ml.rating.model import RatingModel
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.workspace.folder import Folder
from tests.ml.phine.literal_phine import PAPER, LiteralPhine, LiteralTrainer, draw_pairs


def run(bench: Bench) -> None:
    with bench.city.empty() as workspace:
        whole = files_to_predictions(bench, bench.city, workspace)
        ours = metrics_of(workspace)["mse"]
        _ofat(bench, RideScorer.open(Folder(workspace.path), lambda *_: None, None, bench.device))

    literal, error = _literal(bench)
    bench.speed_up("whole job", [whole], [literal], at_least=2)
    bench.verdict("test MSE", f"{ours:.4f} against the literal PHINE's {error:.4f}", met=ours <= error)


def _literal(bench: Bench) -> tuple[Timing, float]:
    """Train the literal PHINE, and return the time that it took and its error on the same test rides."""
    city, epochs = prepared(bench.city, bench.device), []
    torch.manual_seed(0)
    contexts = ContextSampler("phine", city.graph, PAPER, torch.device(bench.device))
    trainer = LiteralTrainer(LiteralPhine(city.widths, city.node_codes, PAPER).to(bench.device))
    pairs = (draw_pairs(contexts, PAPER.batch_size or 0, PAPER.negatives) for _ in count())
    timing = measure(lambda: epochs.append(trainer.fit(city.train, city.validation, pairs)))
    bench.report(f"literal PHINE, {epochs[0]} epochs of {len(city.train.rows):,} ratings", [timing])
    return timing, trainer.error(city.test)


def _ofat(bench: Bench, scorer: RideScorer) -> None:
    factors = scorer.factors(scorer.past.sample())

    def ours() -> Timing:
        return measure(lambda: ofat(scorer.model, factors, 0, lambda done, total: None))

    def in_full() -> Timing:
        with patch("ml.rating.explain.moves.what_if", _predicted_anew):
            return ours()

    quick, baseline = bench.trials({"OFAT": ours, "OFAT by full predictions": in_full})
    bench.speed_up("OFAT", quick, baseline, at_least=4)


def _predicted_anew(
    model: RatingModel, factors: Factors, changes: Sequence[FactorChange], output: int, *_: object, **__: object
) -> NDArray[np.float32]:
    """Stand in for `what_if`, with a full new prediction for each change, and always with the gap."""

    def predicted(change: FactorChange) -> NDArray[np.float32]:
        """Predict with only the trees of this output, as `what_if` does."""
        inputs = model.inputs(factors.varied([change]))
        assert model.networks and model.trees and inputs.tensors
        networks, trees = model.networks.outputs(inputs.tensors), model.trees.outputs(inputs.rows, [output])
        gap = trees[..., 0].mean(axis=0) - networks[..., output].mean(axis=0)
        return np.vstack([model.choices.blend.mix(networks, trees)[..., output].clip(1, 5), gap])

    outputs = np.stack([predicted(change) for change in [{}, *changes]])
    return outputs[1:] - outputs[0]

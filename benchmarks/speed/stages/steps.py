"""Pairs a second in the pattern step and rides a second in the rating step, against the literal PHINE.

Batches are the paper's 10,000. Ours has its default settings, so it also pays for sampling, dropout, id vectors and a
second output. The literal one is handed its pairs. Its negatives are independent draws, as in the paper, where ours
come from a pool for each step, so that a step moves fewer rows.
"""

from collections.abc import Callable
from itertools import cycle

import torch

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.prepared import prepared, wait_for_device
from benchmarks.speed.timing import measure
from ml.phine.batches import pattern_batches, ride_batches
from ml.phine.config import PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.gradient_steps import GradientSteps
from ml.phine.network import Phine
from tests.ml.phine.literal_phine import PAPER, LiteralPhine, LiteralTrainer, draw_pairs

_BATCH = 10_000
_RESTRAINT = 0.1


def run(bench: Bench) -> None:
    city, device, config = prepared(bench.city, bench.device), torch.device(bench.device), PhineConfig()
    steps = GradientSteps(Phine(city.vocabularies, city.nodes, config).to(device), city.node_codes)
    contexts, train = ContextSampler("phine", city.graph, config, device), city.train

    def literal(*, sparse: bool = False, fused: bool = False) -> LiteralTrainer:
        return LiteralTrainer(LiteralPhine(city.widths, city.node_codes, PAPER, sparse=sparse).to(device), fused=fused)

    def trial(step: Callable[[], object], count: int, batch: int = _BATCH) -> Trial:
        def take(count: int) -> None:
            for _ in range(count):
                step()
            wait_for_device(bench.device)

        take(count)  # optimisers set themselves up, and their tables are paged in
        return lambda: measure(lambda: take(count), units=count * batch)

    def given_pairs(trainer: LiteralTrainer, count: int) -> Trial:
        pairs = cycle([draw_pairs(contexts, _BATCH, config.negatives) for _ in range(count)])
        return trial(lambda: trainer.pattern_step(next(pairs)), count)

    batches = pattern_batches(contexts, _BATCH, config.negatives)
    ours = trial(lambda: steps.pattern(next(batches)), 64)
    for name, options, count, target in (
        ("literal", {}, 3, 25),
        ("literal with EmbeddingBag and sparse Adam", {"sparse": True}, 16, 1.8),
        ("literal with fused dense Adam", {"fused": True}, 4, None),
    ):
        quick, baseline = bench.trials({"pattern step": ours, name: given_pairs(literal(**options), count)})
        if target:
            bench.speed_up(f"pattern step against {name}", quick, baseline, at_least=target)

    def some() -> torch.Tensor:
        return torch.randperm(len(train.rows), device=device)[:_BATCH]

    def our_rating_step() -> None:
        (batch,) = ride_batches(train.rides, [train.rows[part := some()]])
        steps.rating(train.rides, batch, train.rating[part], _RESTRAINT)

    trainer = literal()

    def literal_rating_step() -> None:
        trainer.rating_step(train.rides, train.rows[part := some()], train.rating[part])

    batch = len(some())
    named = {"rating step": trial(our_rating_step, 10, batch), "literal": trial(literal_rating_step, 10, batch)}
    quick, baseline = bench.trials(named)
    bench.speed_up("rating step", quick, baseline, at_least=2.5)

"""Learning vectors before a cut in time and judging them after it, by the test in `ml.embeddings.evaluation`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from ml.embeddings.baselines import BASELINES
from ml.embeddings.evaluation import NeighbourTest
from ml.errors import CannotTrainError
from ml.history.data import ENTITIES, RideData
from ml.promotion.gate import paired_test
from ml.rating.fitting import Progress, RatingFitOptions, fit_embeddings
from ml.rating.model import RatingModel
from ml.rating.node_vectors import embeddings
from ml.rating.split import ROLLING_SHARE, TEST_SHARE, last_share_from

LEARNED = "phine"


def visit_cuts(visits: pd.DataFrame, cuts: int = 1) -> list[pd.Timestamp]:
    """Return the times at which to cut, by the same shares as for ratings. None has all the visits after it."""
    share = TEST_SHARE if cuts == 1 else ROLLING_SHARE / cuts
    times = {last_share_from(visits["at"], share * left) for left in range(1, cuts + 1)}
    return sorted(times - {visits["at"].min()})


def recalls(test: NeighbourTest, entity: str, model: RatingModel, past: RideData) -> pd.Series:
    """Return each judged node's recall with the vectors of a model that was fitted on `past`."""
    return test.recalls_of_embeddings(embeddings(model, {entity: test.ids}, past)[entity])


def study_embeddings(
    data: RideData,
    graphs: Sequence[tuple[pd.Timestamp, HeteroData]],
    options: RatingFitOptions,
    seeds: int,
    progress: Progress,
) -> list[dict[str, Any]]:
    """Return a row for each entity and method, pooled over the cuts. An entity with nobody to judge has none.

    Args:
        data: All the rides and requests.
        graphs: Each cut, with the graph as it stood then. A cut is judged up to the next.
        options: The settings, and the first seed.
        seeds: How many seeds PHINE's recall is averaged over.
        progress: Called with the stage's name, the steps done and their total.

    Returns:
        `entity`, `method`, `recall`, the number `judged`, and the `difference` from PHINE's recall with its 95%
        interval and `p_value`.

    Raises:
        CannotTrainError: Nobody from before a cut does anything new after it.
    """
    visits, found = data.visits(), []
    ends = [*(cut for cut, _ in graphs), None][1:]
    for (cut, graph), end in zip(graphs, ends, strict=True):
        until_end, past = visits if end is None else visits[visits["at"] < end], data.before(cut)
        tests = {entity: NeighbourTest.of(entity, until_end, cut, options.places) for entity in ENTITIES}
        tests = {entity: test for entity, test in tests.items() if len(test.judged)}
        by_seed: dict[str, list[pd.Series]] = {entity: [] for entity in tests}
        for seed in range(options.seed, options.seed + seeds) if tests else ():
            model = fit_embeddings(past, _giving(graph), replace(options, seed=seed), progress)
            for entity, test in tests.items():
                by_seed[entity].append(recalls(test, entity, model, past))
        for entity, test in tests.items():
            progress(f"Baselines for {entity}s", 0, 0)
            methods = {LEARNED: sum(by_seed[entity]) / seeds, "popularity": test.recalls_of_popularity()}
            methods |= {name: test.recalls(vectors_of(test.counts)) for name, vectors_of in BASELINES.items()}
            found.append(pd.concat({entity: pd.DataFrame(methods)}))
    if not found:
        raise CannotTrainError(
            "Nobody who travelled before the cut went anywhere new after it, so there is nothing to judge vectors by. "
            "Load rides from a longer time."
        )
    pooled = pd.concat(found)
    entities = [entity for entity in ("passenger", "driver", "spot") if entity in pooled.index]
    return [_row(entity, method, pooled.loc[entity]) for entity in entities for method in pooled]


def _giving(graph: HeteroData) -> Callable[[], HeteroData]:
    return lambda: graph


def _row(entity: str, method: str, by_node: pd.DataFrame) -> dict[str, Any]:
    test = paired_test(by_node[method] - by_node[LEARNED], by_node.index.to_series())
    row = {"entity": entity, "method": method, "recall": float(by_node[method].mean()), "judged": len(by_node)}
    return row | {name: float(value) if np.isfinite(value) else None for name, value in test.items()}

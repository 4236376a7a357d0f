"""A model's outputs for the same rides under many changes to their factors, working out only what each change moves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ml.factors.ride_factors import DERIVED, FactorChange, Factors
from ml.history.data import ride_parts
from ml.rating.boosted_trees import TreeRows
from ml.rating.model import RatingModel

RATING, UNHAPPY = 0, 1
_ROWS_AT_ONCE = 20_000


def what_if(
    model: RatingModel,
    factors: Factors,
    changes: Sequence[FactorChange],
    output: int,
    progress: Callable[[int, int], None],
    *,
    with_gap: bool = False,
) -> NDArray[np.float32]:
    """Return how far each change moves one output of the model, [changes, members, rows].

    Args:
        model: The model to ask.
        factors: The rides as they are.
        changes: New values for some factors. Each change is applied on its own.
        output: `RATING`, or `UNHAPPY` for the log-odds of an unhappy rating.
        progress: Called with the changes tried and their total.
        with_gap: Whether to add a last row after the members': how much further the trees move than the networks.
    """
    parts, moves = ride_parts(factors.ids["ride_id"], _ROWS_AT_ONCE), []
    for number, rows in enumerate(parts):
        rides, moved = _CachedRides(model, factors.take(rows), output, with_gap), []
        unchanged = rides.outputs_after({})
        for done, change in enumerate(changes):
            progress(number * len(changes) + done, len(parts) * len(changes))
            part = {factor: value[rows] if np.ndim(value) else value for factor, value in change.items()}
            moved.append(rides.outputs_after(part) - unchanged)
        moves.append(np.stack(moved))
    return np.concatenate(moves, axis=2)[..., np.concatenate(parts).argsort()]


class _CachedRides:
    """Rides whose inputs and embeddings are kept, so that a change to a few factors costs less than a prediction."""

    def __init__(self, model: RatingModel, factors: Factors, output: int, with_gap: bool) -> None:
        self._model, self._output, self._inputs = model, output, model.inputs(factors)
        self._linked, self._with_gap = factors.linked(), with_gap
        if model.networks and self._inputs.tensors:
            self._embeddings = model.networks.embeddings(self._inputs.tensors, model.featuriser.vocabularies)

    def outputs_after(self, change: FactorChange) -> NDArray[np.float32]:
        """Return the output, [members, rows], with these new values of factors, and then any gap."""
        model, tensors = self._model, self._inputs.tensors
        rows, arrays = self._changed_inputs(change)
        networks = rows.start[None]
        if model.networks and tensors:
            tensors = replace(tensors, **{name: torch.from_numpy(array) for name, array in arrays.items()})
            entities = {"spot" if name.startswith("route") else name.removesuffix("_codes") for name in arrays}
            fresh = model.networks.embeddings(tensors, entities)
            embeddings = [old | new for old, new in zip(self._embeddings, fresh, strict=True)]
            networks = model.networks.outputs_from_embeddings(embeddings, rows.start)
            if model.networks.sketches and "spot" in entities:
                rows.table[:, len(rows.is_label) :] = model.networks.sketch(tensors)
        trees = model.trees.outputs(rows, [self._output]) if model.trees else None
        mixed = model.choices.blend.mix(networks, trees)[..., self._output]
        mixed = mixed.clip(1, 5) if self._output == RATING else mixed
        if not self._with_gap:
            return mixed
        gap = np.zeros_like(mixed[0])
        if trees is not None and model.networks:
            gap = trees[..., 0].mean(axis=0) - networks[..., self._output].mean(axis=0)
        return np.vstack([mixed, gap])

    def _changed_inputs(self, change: FactorChange) -> tuple[TreeRows, dict[str, NDArray[Any]]]:
        """Return a changed copy of the table and its first estimate, and the fields of `RideTensors` that change."""
        linear, featuriser = self._model.linear, self._model.featuriser
        before, tensors = self._inputs.rows, self._inputs.tensors
        table, start = before.table.copy(order="F"), before.start
        arrays: dict[str, NDArray[Any]] = {}
        columns = {factor: pd.Series(np.broadcast_to(value, len(table))) for factor, value in change.items()}
        if linked := {factor: value for factor, value in change.items() if factor in self._linked.values.columns}:
            varied = self._linked.varied([linked])
            table[:, len(featuriser.columns) : len(before.is_label)] = featuriser.unbinned(varied)
            start = start if linear else featuriser.shrunk_means(varied)
            if any(entity in ("spot", "ride") for entity, _ in linked):
                columns |= {("ride", name): varied.of("ride")[name] for name in DERIVED}
                arrays |= featuriser.route(varied) if tensors else {}
        for factor in columns.keys() & featuriser.columns.keys():
            (entity, _), (column, place) = factor, featuriser.columns[factor]
            vocabulary, name = featuriser.vocabularies[entity], f"{entity}_codes"
            table[:, column] = vocabulary.factors[place].numbers(columns[factor])
            if tensors:
                if name not in arrays:
                    arrays[name] = getattr(tensors, name).numpy().copy()
                arrays[name][:, place] = vocabulary.code(place, columns[factor])
        if linear:
            start = linear.moved(start, before.table, table)
        return replace(before, table=table, start=start), arrays

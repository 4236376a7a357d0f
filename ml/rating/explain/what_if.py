"""A model's outputs for the same rides under many changes to their factors, working out only what each change moves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ml.factors.featuriser import RideTensors
from ml.factors.ride_factors import DERIVED, Change, Factors
from ml.history.data import ride_parts
from ml.rating.model import RatingModel

RATING, UNHAPPY = 0, 1
_ROWS_AT_ONCE = 20_000


def what_if(
    model: RatingModel, factors: Factors, changes: Sequence[Change], output: int, progress: Callable[[int, int], None]
) -> NDArray[np.float32]:
    """[changes, members, rows]: the rating or the log-odds of an unhappy one, less that of the unchanged rides."""
    parts, moves = ride_parts(factors.ids["ride_id"], _ROWS_AT_ONCE), []
    for number, rows in enumerate(parts):
        probe, moved = _Probe(model, factors.take(rows), output), []
        unchanged = probe.under({})
        for done, change in enumerate(changes):
            progress(number * len(changes) + done, len(parts) * len(changes))
            own = {factor: value[rows] if np.ndim(value) else value for factor, value in change.items()}
            moved.append(probe.under(own) - unchanged)
        moves.append(np.stack(moved))
    return np.concatenate(moves, axis=2)[..., np.concatenate(parts).argsort()]


class _Probe:
    """Rides whose inputs, and whose vectors in the networks, are kept."""

    def __init__(self, model: RatingModel, factors: Factors, output: int) -> None:
        self._model, self._output, self._inputs = model, output, model.inputs(factors)
        self._linked = factors.linked()
        if model.networks and self._inputs.tensors:
            self._vectors = model.networks.vectors(self._inputs.tensors, model.featuriser.vocabularies)

    def under(self, change: Change) -> NDArray[np.float32]:
        """[members, rows]."""
        model, featuriser, before, tensors = (
            self._model,
            self._model.featuriser,
            self._inputs.rows,
            self._inputs.tensors,
        )
        table, start = before.table.copy(order="F"), before.start
        arrays: dict[str, NDArray[Any]] = {}  # the fields of `RideTensors` that change
        columns = {factor: pd.Series(np.broadcast_to(value, len(table))) for factor, value in change.items()}
        if linked := {factor: value for factor, value in change.items() if factor in self._linked.values.columns}:
            varied = self._linked.varied([linked])
            unbinned, start = featuriser.unbinned(varied), start if model.trend else featuriser.usual(varied)
            table[:, len(before.is_label) - unbinned.shape[1] : len(before.is_label)] = unbinned
            if any(entity in ("spot", "ride") for entity, _ in linked):
                columns |= {("ride", name): varied.of("ride")[name] for name in DERIVED}
                arrays |= featuriser.route(varied) if tensors else {}
        for factor in columns.keys() & featuriser.columns.keys():
            (entity, _), (column, place) = factor, featuriser.columns[factor]
            vocabulary, name = featuriser.vocabularies[entity], f"{entity}_codes"
            table[:, column] = vocabulary.factors[place].numbers(columns[factor])
            if tensors:
                codes = arrays[name] if name in arrays else getattr(tensors, name).numpy().copy()
                codes[:, place], arrays[name] = vocabulary.code(place, columns[factor]), codes
        if model.trend:
            start = model.trend.moved(start, before.table, table)

        smooth = start[None]
        if model.networks and tensors:
            tensors = RideTensors(**vars(tensors) | {name: torch.from_numpy(own) for name, own in arrays.items()})
            entities = {"spot" if name.startswith("route") else name.removesuffix("_codes") for name in arrays}
            fresh = model.networks.vectors(tensors, entities)
            smooth = model.networks.judged([old | new for old, new in zip(self._vectors, fresh, strict=True)], start)
            if model.networks.sketches and "spot" in entities:
                table[:, len(before.is_label) :] = model.networks.sketch(tensors)
        trees = (
            model.forest.outputs(replace(before, table=table, start=start), [self._output]) if model.forest else None
        )
        mixed = model.choices.blend.mix(smooth, trees)[..., self._output]
        return mixed.clip(1, 5) if self._output == RATING else mixed

"""Turning raw factors into arrays: the one featurising step behind training, prediction, OFAT and reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from ml.factors.bins import MISSING, FactorVocabulary
from ml.factors.ride_factors import Factor, Factors, person_factors, supplied_columns
from ml.history.asof import positions
from ml.history.data import PEOPLE, RideData
from ml.history.outcomes import Priors, is_unhappy

Targets = NDArray[np.float64]  # [rated rows, 2]: the rating, and whether it is an unhappy one
_BINNED = (*PEOPLE, "ride")
_POINT = ["lat", "lon", "minute"]
_PEOPLE_AT_ONCE = 200_000
_SPOT_BINS = 24
_UNBOUND_BINS = 100
_UNBINNED_COLUMNS = 6


class Places(Protocol):
    """The grid of spots, as far as a model needs it. A spot is an area at a time of day."""

    @property
    def spots(self) -> pd.DataFrame:
        """The id, lat, lon and minute of each spot, in the order of the graph's spot nodes."""

    def locate(self, lat: ArrayLike, lon: ArrayLike, minute: ArrayLike) -> NDArray[np.int64]:
        """Return each point's row of `spots`."""


@dataclass(frozen=True)
class RideTensors:
    """Rides as the networks read them, with a row for each passenger on each ride.

    A code is a factor's one-hot position in its entity's vocabulary. A node is a position in the training graph, or -1
    for a newcomer.

    Attributes:
        driver_codes: [rows, factors].
        driver_node: [rows].
        passenger_codes: [rows, factors].
        passenger_node: [rows].
        ride_codes: [rows, factors].
        party: [rows, seats], the rows of the ride's passengers, with the row itself last. -1 pads the end.
        route: [rows, stops], the spots from pickup to drop-off. -1 pads the end.
        route_codes: [rows, stops, factors].
        start: [rows, 2], the first estimate of the rating and of the unhappy log-odds, which the network corrects.
    """

    driver_codes: Tensor
    driver_node: Tensor
    passenger_codes: Tensor
    passenger_node: Tensor
    ride_codes: Tensor
    party: Tensor
    route: Tensor
    route_codes: Tensor
    start: Tensor

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the parts end to end, padded to one width. Each part must hold whole rides."""
        firsts = accumulate((len(part.party) for part in parts), initial=0)
        columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        columns["party"] = [rows.where(rows < 0, rows + at) for rows, at in zip(columns["party"], firsts, strict=False)]
        for name, padding in (("party", -1), ("route", -1), ("route_codes", MISSING)):
            widest = max(part.shape[1] for part in columns[name])
            columns[name] = [
                functional.pad(part, (0, 0) * (part.dim() - 2) + (0, widest - part.shape[1]), value=padding)
                for part in columns[name]
            ]
        return cls(**{name: torch.cat(tensors) for name, tensors in columns.items()})

    def to(self, device: torch.device) -> Self:
        """Return the same tensors on `device`."""
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class RatingFeaturiser:
    """Turns `Factors` into tensors for the networks, and into a table for the linear model and the trees.

    Attributes:
        priors: What the history factors of people with few ratings are shrunk towards.
        vocabularies: The bins of the factors of "driver", "passenger", "spot" and "ride".
        nodes: The ids in the training graph, by entity.
        places: The grid of spots.
        bound: Whether a stop is known by its spot. For the NOBIND baseline it is known by its own coordinates and time.
    """

    priors: Priors
    vocabularies: Mapping[str, FactorVocabulary]
    nodes: Mapping[str, pd.Index]
    places: Places
    bound: bool = True

    @classmethod
    def fit(
        cls, factors: Factors, priors: Priors, nodes: Mapping[str, pd.Index], places: Places, bins: int, *, bound: bool
    ) -> Self:
        """Learn the vocabularies from `factors`, with at most `bins` bins for a number of a person or a ride."""
        vocabularies = {entity: FactorVocabulary.fit(factors.of(entity), bins) for entity in _BINNED}
        points = places.spots[_POINT] if bound else _points(factors.route()).dropna()
        vocabularies["spot"] = FactorVocabulary.fit(points, _SPOT_BINS if bound else _UNBOUND_BINS)
        return cls(priors, vocabularies, nodes, places, bound)

    def tensors(self, factors: Factors, start: NDArray[np.float32]) -> RideTensors:
        """Return the networks' inputs, with `start` [rows, 2] as the first estimate."""
        party = factors.party()
        arrays = self.route(factors) | {"party": _gaps_last(party, party < 0), "start": start}
        arrays |= {f"{entity}_codes": self.vocabularies[entity].codes(factors.of(entity)) for entity in _BINNED}
        arrays |= {f"{entity}_node": positions(factors.ids[f"{entity}_id"], self.nodes[entity]) for entity in PEOPLE}
        return RideTensors(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def route(self, factors: Factors) -> dict[str, NDArray[Any]]:
        """Return the fields `route` and `route_codes` of `RideTensors`, as arrays."""
        points = factors.route()
        absent = np.isnan(points.sum(axis=2))
        points, absent = _gaps_last(points, absent), np.sort(absent, axis=1)
        route = np.full(absent.shape, -1)
        route[~absent] = self.places.locate(*points[~absent].T)
        codes = self._spot_codes[route] if self.bound else self.vocabularies["spot"].codes(_points(points))
        return {"route": route, "route_codes": codes.reshape(*route.shape, -1)}

    def table(self, factors: Factors) -> NDArray[np.float32]:
        """Return [rows, columns] for the linear model and the trees: the binned factors as numbers, then `unbinned`."""
        table = np.full((len(factors.ids), len(self.is_label)), np.nan, np.float32, order="F")
        for (entity, name), (column, place) in self.columns.items():
            if name in factors.of(entity):
                table[:, column] = self.vocabularies[entity].factors[place].numbers(factors.of(entity)[name])
        table[:, len(self.columns) :] = self.unbinned(factors)
        return table

    def unbinned(self, factors: Factors) -> NDArray[np.float32]:
        """Return the table's last columns: both ends' coordinates, the time of day, and the shrunk means' rating."""
        return np.hstack([factors.of("spot").to_numpy(np.float32), self.shrunk_means(factors)[:, :1]])

    @cached_property
    def columns(self) -> dict[Factor, tuple[int, int]]:
        """For each binned factor, its column of `table`, and its place in its entity's vocabulary."""
        places = [((e, bins.name), place) for e in _BINNED for place, bins in enumerate(self.vocabularies[e].factors)]
        return {factor: (column, place) for column, (factor, place) in enumerate(places)}

    @property
    def supplied_columns(self) -> set[tuple[str, str]]:
        """The table and name of each supplied column that a factor may have come from."""
        return supplied_columns(self.columns)

    @cached_property
    def _spot_codes(self) -> NDArray[np.integer]:
        return self.vocabularies["spot"].codes(self.places.spots)

    @property
    def is_label(self) -> list[bool]:
        """Whether each column of `table` holds a category rather than a number."""
        binned = [factor.labels is not None for entity in _BINNED for factor in self.vocabularies[entity].factors]
        return binned + [False] * _UNBINNED_COLUMNS

    def shrunk_means(self, factors: Factors) -> NDArray[np.float32]:
        """Return the rating and the unhappy log-odds, [rows, 2], that the passenger's and the driver's history suggest.

        Each is the passenger's shrunk mean, plus the driver's, less the overall mean. This is `--model bias`.
        """
        passenger, driver = factors.of("passenger"), factors.of("driver")
        rating, share = (
            passenger[f"passenger_{name}"].to_numpy() + driver[f"driver_{name}"].to_numpy() - prior.mean
            for name, prior in (("mean_rating", self.priors.rating), ("unhappy_share", self.priors.unhappy))
        )
        share = share.clip(max(self.priors.unhappy.mean / 10, 1e-4), 0.99)
        return np.column_stack([rating.clip(1, 5), np.log(share / (1 - share))]).astype(np.float32)

    def targets(self, rating: pd.Series) -> Targets:
        """Return each rating, and 1 or 0 for whether it is an unhappy one, [rows, 2]."""
        return np.column_stack([rating, is_unhappy(rating, self.priors.unhappy_stars)])

    def node_codes(self, entity: str, ids: pd.Index, past: RideData) -> Tensor:
        """Return the codes [ids, factors] of drivers, passengers or spots as they stand at the end of `past`."""
        if entity == "spot":
            return torch.from_numpy(self._spot_codes[positions(ids, self.places.spots["id"])])
        parts = (ids[first : first + _PEOPLE_AT_ONCE] for first in range(0, max(len(ids), 1), _PEOPLE_AT_ONCE))
        codes = [self.vocabularies[entity].codes(person_factors(entity, part, past, self.priors)) for part in parts]
        return torch.from_numpy(np.concatenate(codes))


def _points(route: NDArray[np.float64]) -> pd.DataFrame:
    points = pd.DataFrame(route.reshape(-1, 3), columns=_POINT)
    return points.assign(minute=points["minute"] % 1440)


def _gaps_last(sequences: NDArray[Any], gaps: NDArray[np.bool_]) -> NDArray[Any]:
    """Move the gaps in each row to its end, keeping the order of the rest."""
    return sequences[np.arange(len(gaps))[:, None], np.argsort(gaps, axis=1, kind="stable")]

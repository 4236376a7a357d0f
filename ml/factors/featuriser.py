"""From raw factors to numbers: the one featurising step behind training, prediction, OFAT and reasons."""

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
from ml.factors.ride_factors import SUPPLIED, Factor, Factors, is_built_in, person_factors
from ml.history.asof import positions
from ml.history.data import PEOPLE, RideData
from ml.history.outcomes import Priors, is_unhappy

Targets = NDArray[np.float64]  # [rated rows, 2]: the rating, and whether it is an unhappy one
_BINNED = (*PEOPLE, "ride")
_POINT = ["lat", "lon", "minute"]
_PEOPLE_AT_ONCE = 200_000
_SPOT_BINS = 24
_UNBOUND_BINS = 100


class Places(Protocol):
    @property
    def spots(self) -> pd.DataFrame:
        """id, lat, lon and minute, in the order of the graph's spot nodes."""

    def locate(self, lat: ArrayLike, lon: ArrayLike, minute: ArrayLike) -> NDArray[np.int64]: ...


@dataclass(frozen=True)
class RideTensors:
    """A row for each passenger on each ride. A `node` is a position in the training graph, or -1 for a newcomer."""

    driver_codes: Tensor  # [rows, factors]
    driver_node: Tensor  # [rows]
    passenger_codes: Tensor  # [rows, factors]
    passenger_node: Tensor  # [rows]
    ride_codes: Tensor  # [rows, factors]
    party: Tensor  # [rows, seats]: rows of this table, the passenger's own last; -1 pads the end
    route: Tensor  # [rows, stops]: spots; -1 pads the end
    route_codes: Tensor  # [rows, stops, factors]
    start: Tensor  # [rows, 2]: the rating, and the log-odds of an unhappy one, that the network corrects

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """End to end. Each part must hold whole rides."""
        firsts = accumulate((len(part.party) for part in parts), initial=0)
        columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        columns["party"] = [own.where(own < 0, own + at) for own, at in zip(columns["party"], firsts, strict=False)]
        for name, padding in (("party", -1), ("route", -1), ("route_codes", MISSING)):
            widest = max(own.shape[1] for own in columns[name])
            columns[name] = [
                functional.pad(own, (0, 0) * (own.dim() - 2) + (0, widest - own.shape[1]), value=padding)
                for own in columns[name]
            ]
        return cls(**{name: torch.cat(own) for name, own in columns.items()})

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class RatingFeaturiser:
    priors: Priors
    vocabularies: Mapping[str, FactorVocabulary]  # by entity, and "ride"
    nodes: Mapping[str, pd.Index]  # by entity: the ids in the training graph
    places: Places
    bound: bool = True  # a stop is known by its spot; for NOBIND, by its own coordinates and time

    @classmethod
    def fit(
        cls, factors: Factors, priors: Priors, nodes: Mapping[str, pd.Index], places: Places, bins: int, *, bound: bool
    ) -> Self:
        vocabularies = {entity: FactorVocabulary.fit(factors.of(entity), bins) for entity in _BINNED}
        points = places.spots[_POINT] if bound else _points(factors.route()).dropna()
        vocabularies["spot"] = FactorVocabulary.fit(points, _SPOT_BINS if bound else _UNBOUND_BINS)
        return cls(priors, vocabularies, nodes, places, bound)

    def rides(self, factors: Factors, start: NDArray[np.float32]) -> RideTensors:
        party = factors.party()
        arrays = self.route(factors) | {"party": _packed(party, party < 0), "start": start}
        arrays |= {f"{entity}_codes": self.vocabularies[entity].codes(factors.of(entity)) for entity in _BINNED}
        arrays |= {f"{entity}_node": positions(factors.ids[f"{entity}_id"], self.nodes[entity]) for entity in PEOPLE}
        return RideTensors(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def route(self, factors: Factors) -> dict[str, NDArray[Any]]:
        """`route` and `route_codes` of `RideTensors`."""
        points = factors.route()
        absent = np.isnan(points.sum(axis=2))
        points, absent = _packed(points, absent), np.sort(absent, axis=1)
        route = np.full(absent.shape, -1)
        route[~absent] = self.places.locate(*points[~absent].T)
        codes = self._spot_codes[route] if self.bound else self.vocabularies["spot"].codes(_points(points))
        return {"route": route, "route_codes": codes.reshape(*route.shape, -1)}

    def table(self, factors: Factors) -> NDArray[np.float32]:
        """[rows, columns] for the linear model and the trees: the networks' factors as numbers, then `unbinned`."""
        table = np.full((len(factors.ids), len(self.is_label)), np.nan, np.float32, order="F")
        for (entity, name), (column, place) in self.columns.items():
            if name in factors.of(entity):
                table[:, column] = self.vocabularies[entity].factors[place].numbers(factors.of(entity)[name])
        table[:, len(self.columns) :] = self.unbinned(factors)
        return table

    def unbinned(self, factors: Factors) -> NDArray[np.float32]:
        """The places, the time of day, and the rating that the shrunk means expect."""
        return np.hstack([factors.of("spot").to_numpy(np.float32), self.usual(factors)[:, :1]])

    @cached_property
    def columns(self) -> dict[Factor, tuple[int, int]]:
        """For each binned factor, its column of `table`, and its place in its entity's vocabulary."""
        places = [((e, bins.name), place) for e in _BINNED for place, bins in enumerate(self.vocabularies[e].factors)]
        return {factor: (column, place) for column, (factor, place) in enumerate(places)}

    @property
    def supplied_columns(self) -> set[tuple[str, str]]:
        """The table and name of each supplied column that a factor may have come from."""
        columns = set()
        for entity, factor in self.columns:
            if not is_built_in((entity, factor)):
                name = factor.removesuffix(SUPPLIED)
                columns |= {("rides", name), (f"{entity}s", name)}
        return columns

    @cached_property
    def _spot_codes(self) -> NDArray[np.integer]:
        return self.vocabularies["spot"].codes(self.places.spots)

    @property
    def is_label(self) -> list[bool]:
        """For each column of `table`."""
        binned = [factor.labels is not None for entity in _BINNED for factor in self.vocabularies[entity].factors]
        return binned + [False] * 6

    def usual(self, factors: Factors) -> NDArray[np.float32]:
        """[rows, 2]: the rating, and the log-odds of an unhappy one, that the shrunk means expect."""
        passenger, driver = factors.of("passenger"), factors.of("driver")
        rating, share = (
            passenger[f"passenger_{name}"].to_numpy() + driver[f"driver_{name}"].to_numpy() - prior.mean
            for name, prior in (("mean_rating", self.priors.rating), ("unhappy_share", self.priors.unhappy))
        )
        share = share.clip(max(self.priors.unhappy.mean / 10, 1e-4), 0.99)
        return np.column_stack([rating.clip(1, 5), np.log(share / (1 - share))]).astype(np.float32)

    def targets(self, rating: pd.Series) -> Targets:
        return np.column_stack([rating, is_unhappy(rating, self.priors.unhappy_stars)])

    def entities(self, entity: str, ids: pd.Index, past: RideData) -> Tensor:
        """[ids, factors]: the codes of drivers, passengers or spots as they stand at the end of `past`."""
        if entity == "spot":
            return torch.from_numpy(self._spot_codes[positions(ids, self.places.spots["id"])])
        parts = (ids[first : first + _PEOPLE_AT_ONCE] for first in range(0, max(len(ids), 1), _PEOPLE_AT_ONCE))
        codes = [self.vocabularies[entity].codes(person_factors(entity, part, past, self.priors)) for part in parts]
        return torch.from_numpy(np.concatenate(codes))


def _points(route: NDArray[np.float64]) -> pd.DataFrame:
    points = pd.DataFrame(route.reshape(-1, 3), columns=_POINT)
    return points.assign(minute=points["minute"] % 1440)


def _packed(sequences: NDArray[Any], gaps: NDArray[np.bool_]) -> NDArray[Any]:
    """Move the gaps in each row to its end, keeping the order of the rest."""
    return sequences[np.arange(len(gaps))[:, None], np.argsort(gaps, axis=1, kind="stable")]

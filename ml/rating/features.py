"""From raw factors to numbers: the one featurising step behind training, prediction, OFAT and reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ml.history.asof import positions
from ml.history.data import PEOPLE, RideData
from ml.history.outcomes import Priors, is_unhappy
from ml.rating.bins import Vocabulary
from ml.rating.factors import Factors, person_factors

Targets = NDArray[np.float64]  # [rated rows, 2]: the rating, and whether it is an unhappy one
_BINNED = (*PEOPLE, "ride")
_POINT = ["lat", "lon", "minute"]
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

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Featuriser:
    priors: Priors
    vocabularies: Mapping[str, Vocabulary]  # by entity, and "ride"
    nodes: Mapping[str, pd.Index]  # by entity: the ids in the training graph
    places: Places
    bound: bool = True  # a stop is known by its spot; for NOBIND, by its own coordinates and time

    @classmethod
    def fit(
        cls, factors: Factors, priors: Priors, nodes: Mapping[str, pd.Index], places: Places, bins: int, *, bound: bool
    ) -> Self:
        vocabularies = {entity: Vocabulary.fit(factors.of(entity), bins) for entity in _BINNED}
        points = places.spots[_POINT] if bound else _points(factors.route()).dropna()
        vocabularies["spot"] = Vocabulary.fit(points, _SPOT_BINS if bound else _UNBOUND_BINS)
        return cls(priors, vocabularies, nodes, places, bound)

    def rides(self, factors: Factors, start: NDArray[np.float32]) -> RideTensors:
        points = factors.route()
        absent = np.isnan(points.sum(axis=2))
        points, absent = _packed(points, absent), np.sort(absent, axis=1)
        route = np.full(absent.shape, -1)
        route[~absent] = self.places.locate(*points[~absent].T)
        spot_codes = self.vocabularies["spot"].codes
        route_codes = spot_codes(self.places.spots)[route] if self.bound else spot_codes(_points(points))
        party = factors.party()
        arrays: dict[str, NDArray[np.generic]] = {
            "party": _packed(party, party < 0),
            "route": route,
            "route_codes": route_codes.reshape(*route.shape, -1),
            "start": start,
        }
        arrays |= {f"{entity}_codes": self.vocabularies[entity].codes(factors.of(entity)) for entity in _BINNED}
        arrays |= {f"{entity}_node": positions(factors.ids[f"{entity}_id"], self.nodes[entity]) for entity in PEOPLE}
        return RideTensors(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def table(self, factors: Factors) -> NDArray[np.float32]:
        """[rows, columns] for the linear model and the trees: the networks' factors, unbinned, and the shrunk means."""
        binned = [self.vocabularies[entity].numbers(factors.of(entity)) for entity in _BINNED]
        return np.hstack([*binned, factors.of("spot").to_numpy(np.float32), self.usual(factors)[:, :1]])

    @property
    def is_label(self) -> list[bool]:
        """For each column of `table`."""
        binned = [factor.labels is not None for entity in _BINNED for factor in self.vocabularies[entity].factors]
        return binned + [False] * 6

    def usual(self, factors: Factors) -> NDArray[np.float32]:
        """[rows, 2]: the rating, and the log-odds of an unhappy one, that the shrunk means expect."""
        passenger, driver = factors.of("passenger"), factors.of("driver")
        rating = passenger["passenger_mean_rating"] + driver["driver_mean_rating"] - self.priors.rating.mean
        share = passenger["passenger_unhappy_share"] + driver["driver_unhappy_share"] - self.priors.unhappy.mean
        share = share.to_numpy().clip(max(self.priors.unhappy.mean / 10, 1e-4), 0.99)
        return np.column_stack([rating.to_numpy().clip(1, 5), np.log(share / (1 - share))]).astype(np.float32)

    def targets(self, rating: pd.Series) -> Targets:
        return np.column_stack([rating, is_unhappy(rating, self.priors.unhappy_stars)])

    def entities(self, entity: str, ids: pd.Index, past: RideData) -> Tensor:
        """[ids, factors]: the codes of drivers, passengers or spots as they stand at the end of `past`."""
        if entity == "spot":
            frame = self.places.spots.set_index("id").loc[ids]
        else:
            frame = person_factors(entity, ids, past, self.priors)
        return torch.from_numpy(self.vocabularies[entity].codes(frame))


def _points(route: NDArray[np.float64]) -> pd.DataFrame:
    points = pd.DataFrame(route.reshape(-1, 3), columns=_POINT)
    return points.assign(minute=points["minute"] % 1440)


def _packed(sequences: NDArray[Any], gaps: NDArray[np.bool_]) -> NDArray[Any]:
    """Move the gaps in each row to its end, keeping the order of the rest."""
    return sequences[np.arange(len(gaps))[:, None], np.argsort(gaps, axis=1, kind="stable")]

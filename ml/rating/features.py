"""From raw factors to tensors: the one featurising step behind training, prediction and OFAT."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ml.history.data import PEOPLE, RideData
from ml.history.outcomes import Priors
from ml.rating.bins import Vocabulary
from ml.rating.factors import Factors, person_factors

_SPOT_BINS = 24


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
    usual: Tensor  # [rows, 2]: the rating, and the log-odds of an unhappy one, that the shrunk means expect

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Featuriser:
    priors: Priors
    vocabularies: Mapping[str, Vocabulary]  # by entity, and "ride"
    nodes: Mapping[str, pd.Index]  # by entity: the ids in the training graph
    places: Places

    @classmethod
    def fit(cls, factors: Factors, priors: Priors, nodes: Mapping[str, pd.Index], places: Places, bins: int) -> Self:
        vocabularies = {entity: Vocabulary.fit(factors.of(entity), bins) for entity in (*PEOPLE, "ride")}
        vocabularies["spot"] = Vocabulary.fit(places.spots[["lat", "lon", "minute"]], _SPOT_BINS)
        return cls(priors, vocabularies, nodes, places)

    def rides(self, factors: Factors) -> RideTensors:
        points = factors.route()
        present = ~np.isnan(points).any(axis=2)
        route = np.full(present.shape, -1)
        route[present] = self.places.locate(*points[present].T)
        arrays: dict[str, NDArray[np.generic]] = {
            f"{entity}_codes": self.vocabularies[entity].codes(factors.of(entity)) for entity in (*PEOPLE, "ride")
        }
        arrays |= {f"{entity}_node": self.nodes[entity].get_indexer(factors.ids[f"{entity}_id"]) for entity in PEOPLE}
        arrays |= {"party": _packed(factors.party()), "route": _packed(route), "usual": self.usual(factors)}
        return RideTensors(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def usual(self, factors: Factors) -> NDArray[np.float32]:
        passenger, driver = factors.of("passenger"), factors.of("driver")
        rating = passenger["passenger_mean_rating"] + driver["driver_mean_rating"] - self.priors.rating.mean
        share = passenger["passenger_unhappy_share"] + driver["driver_unhappy_share"] - self.priors.unhappy.mean
        share = share.clip(max(self.priors.unhappy.mean / 10, 1e-4), 0.99)
        return np.column_stack([rating.clip(1, 5), np.log(share / (1 - share))]).astype(np.float32)

    def entities(self, entity: str, ids: pd.Index, past: RideData) -> Tensor:
        """[ids, factors]: the codes of drivers, passengers or spots as they stand at the end of `past`."""
        if entity == "spot":
            frame = self.places.spots.set_index("id").loc[ids]
        else:
            frame = person_factors(entity, ids, past, self.priors)
        return torch.from_numpy(self.vocabularies[entity].codes(frame))


def _packed(sequences: NDArray[np.int64]) -> NDArray[np.int64]:
    """Move the gaps in each row to its end, keeping the order of the rest."""
    return np.take_along_axis(sequences, np.argsort(sequences < 0, axis=1, kind="stable"), axis=1)

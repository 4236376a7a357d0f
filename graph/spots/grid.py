"""The spot grid: every place at every time of day belongs to exactly one spot."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from graph.counting import Pairs, counted
from graph.spots.tree import LEAF, BoxTree, Ints, grow_tree

DAY = 1440
_AXES = ("lat", "lon", "slot")
_NEAR_ANTIMERIDIAN = 170  # degrees east or west
_KM_PER_DEGREE = 111.2


@dataclass(frozen=True, eq=False)
class SpotGrid:
    """The spots of one city. Each is a box of grid cells in latitude, longitude and time of day.

    In a city that straddles the antimeridian, `tree` and `centres` count longitudes on past 180, so that the two
    sides lie next to each other. `locate` takes ordinary longitudes, and `spots` gives them.

    Attributes:
        generation: A number in every spot id, so that a new grid never reuses an id.
        degrees: The side of a cell, in latitude and in longitude.
        minutes: The length of a cell's time slot.
        min_visits: A box was split only if both halves kept this many visits.
        tree: The k-d tree whose leaves are the spots.
        centres: The mean lat, lon and minute of each spot's visits, [spots, 3].
        visits: The number of visits that the grid was built from.
    """

    generation: int
    degrees: float
    minutes: int
    min_visits: int
    tree: BoxTree
    centres: NDArray[np.float64]
    visits: int

    @classmethod
    def build(
        cls,
        lat: ArrayLike,
        lon: ArrayLike,
        minute: ArrayLike,
        *,
        generation: int = 1,
        degrees: float = 0.001,
        minutes: int = 10,
        min_visits: int | None = None,
    ) -> Self:
        """Group visits into spots of at least `min_visits` each; by default that grows slowly with the data."""
        points = _points(lat, lon, minute)
        points = _on_one_side(points, city_lon=_usual_longitude(points[:, 1]))
        points = points[_in_city(points)]
        min_visits = min_visits or max(5, round(len(points) ** 0.3))
        cells = _cells(points, degrees, minutes)
        low, high = np.array([axis.min() for axis in cells.T]), np.array([axis.max() + 1 for axis in cells.T])
        low[2], high[2] = 0, DAY // minutes
        tree = grow_tree(cells, low, high, min_visits)
        centres = pd.DataFrame(points).groupby(tree.descend(cells)).mean().to_numpy()
        return cls(generation, degrees, minutes, min_visits, tree, centres, len(points))

    def __len__(self) -> int:
        return len(self.centres)

    def locate(self, lat: ArrayLike, lon: ArrayLike, minute: ArrayLike) -> Ints:
        """Return the row of `spots` for each point.

        Minutes wrap at midnight, and a point outside the city takes a spot on its border.
        """
        middle = (self.tree.low[0, 1] + self.tree.high[0, 1]) / 2 * self.degrees
        points = _on_one_side(_points(lat, lon, minute), city_lon=middle)
        return self._spot_of_node[self.tree.descend(_cells(points, self.degrees, self.minutes))]

    @cached_property
    def spots(self) -> pd.DataFrame:
        """A row for each spot, in order of `id`, with its centre, the span of the day that it covers, and its size."""
        low, high = self.tree.low[self.tree.leaves], self.tree.high[self.tree.leaves]
        lon, sides = self.centres[:, 1], (high - low)[:, :2] * self.degrees * _KM_PER_DEGREE
        return pd.DataFrame(
            {
                "id": f"g{self.generation}-" + pd.Series(np.arange(len(self))).astype("str").str.zfill(7),
                "lat": self.centres[:, 0],
                "lon": np.where(np.abs(lon) > 180, lon - np.copysign(360, lon), lon),
                "minute": self.centres[:, 2],
                "minute_from": low[:, 2] * self.minutes,
                "minute_to": high[:, 2] * self.minutes,
                "km2": sides.prod(axis=1) * np.cos(np.radians((low + high)[:, 0] / 2 * self.degrees)),
            }
        )

    def neighbours(self) -> pd.DataFrame:
        """Return the neighbouring spots as `source` and `target` rows, both ways, with their `kind`.

        'space' spots touch, corners included, at an overlapping time. 'time' spots share a place and follow each
        other, across midnight too.
        """
        low, high = self.tree.low[self.tree.leaves], self.tree.high[self.tree.leaves]
        ring = np.array([1, 1, 0])
        next_slot = high[:, 2] % (DAY // self.minutes)
        searches = {
            "space": (low - ring, high + ring),
            "time": (np.column_stack([low[:, :2], next_slot]), np.column_stack([high[:, :2], next_slot + 1])),
        }
        found = []
        for box in searches.values():
            spot, leaf = self.tree.overlapping(*box)
            other = self._spot_of_node[leaf]
            spot, other = spot[spot != other], other[spot != other]
            found.append(counted(Pairs(np.concatenate([spot, other]), np.concatenate([other, spot])))[0])
        source, target = (np.concatenate(end) for end in zip(*found, strict=True))
        kind = np.repeat(np.arange(len(found)), [len(pairs.source) for pairs in found])
        return pd.DataFrame({"source": source, "target": target, "kind": pd.array(list(searches), "str").take(kind)})

    def save(self, path: Path) -> None:
        """Write the grid as a Parquet file with a row for each node of the tree."""
        centres = np.full((len(self.tree.axis), 3), np.nan)
        centres[self.tree.leaves] = self.centres
        columns: dict[str, ArrayLike] = {"axis": self.tree.axis, "child": self.tree.child}
        for name, values in (("low", self.tree.low), ("high", self.tree.high), ("centre", centres)):
            columns |= {f"{name}_{axis}": values[:, i] for i, axis in enumerate(_AXES)}
        scalars = {name: getattr(self, name) for name in ("generation", "degrees", "minutes", "min_visits", "visits")}
        pq.write_table(pa.table(columns, metadata={"grid": json.dumps(scalars)}), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a grid that `save` wrote."""
        table = pq.read_table(path)
        names = ([f"{name}_{axis}" for axis in _AXES] for name in ("low", "high", "centre"))
        low, high, centres = (np.column_stack([table[name].to_numpy() for name in columns]) for columns in names)
        tree = BoxTree(low, high, table["axis"].to_numpy(), table["child"].to_numpy())
        return cls(tree=tree, centres=centres[tree.leaves], **json.loads(table.schema.metadata[b"grid"]))

    @cached_property
    def _spot_of_node(self) -> Ints:
        return np.cumsum(self.tree.axis == LEAF) - 1


def _points(lat: ArrayLike, lon: ArrayLike, minute: ArrayLike) -> NDArray[np.float64]:
    points = np.column_stack([np.asarray(values, dtype=np.float64) for values in (lat, lon, minute)])
    points[:, 2] %= DAY
    return points


def _usual_longitude(lon: NDArray[np.float64]) -> float:
    """Return the median distance from Greenwich, on the side where most points lie."""
    return float(np.copysign(np.median(np.abs(lon)), np.sign(lon).sum()))


def _on_one_side(points: NDArray[np.float64], city_lon: float) -> NDArray[np.float64]:
    """Move points just across the antimeridian to the city's side of it: -179.9 becomes 180.1 for a city at 179.9."""
    if abs(city_lon) <= _NEAR_ANTIMERIDIAN:
        return points
    side = np.sign(city_lon)
    is_across = points[:, 1] * side < -_NEAR_ANTIMERIDIAN
    return points + np.outer(is_across, [0, 360 * side, 0])


def _cells(points: NDArray[np.float64], degrees: float, minutes: int) -> Ints:
    """Return the grid cell of each point, [points, 3]."""
    # The nudge keeps a coordinate such as 0.003 in its own cell, though 0.003 / 0.001 falls just short of 3.
    return np.floor(points / [degrees, degrees, minutes] + 1e-7).astype(np.int64)


def _in_city(points: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return a mask without strays: points beyond half a degree and ten times the upper quartile of distance."""
    distance = np.maximum(*(np.abs(degrees - np.median(degrees)) for degrees in points.T[:2]))
    return distance <= max(0.5, 10 * np.quantile(distance, 0.75))

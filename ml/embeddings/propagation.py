"""The vectors that PHINE starts from, computed without gradient steps from where and when people travel.

People and places form a two-sided graph. The places are cells of several sizes, so two people are linked more strongly
the nearer their stops lie. Each driver counts as a cell too, which links the passengers who ride with them. With X the
people-by-cells matrix of that graph, and V its leading right singular vectors:

    cell vectors    C = V + c M, where M holds the mean of X V over each cell's visitors (one step of propagation)
    a person        x C, scaled to length 1, where x is their row of X

The constant c makes the two terms equally long on average. A vector depends only on C and the person's own visits, so
someone who arrives after training gets one in the same way. Drivers and spots are then drawn towards their passengers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ml.history.asof import Ints, positions
from ml.history.distance import EARTH_RADIUS_KM

Vectors = NDArray[np.float32]


class _Scale(NamedTuple):
    """One way to divide the city and the day into cells, and the weight of those cells in a person's row."""

    km: float
    parts_of_day: int
    weight: float


_SCALES = (
    _Scale(0.35, 1, 1.0),
    _Scale(0.7, 1, 1.0),
    _Scale(1.4, 1, 1.0),
    _Scale(3.0, 1, 0.7),
    _Scale(0.7, 4, 1.0),
    _Scale(np.inf, 8, 0.7),  # the time of day alone
)
# Each scale is laid down three times, shifted by these shares of a cell, so that no border parts two near stops always.
_SHIFTS = (1 / 6, 1 / 2, 5 / 6)
_DRIVER_WEIGHT = 1.0
_HALF_LIFE_DAYS = 90
_OLDEST_DAYS = 360  # older visits weigh no less than this
_LEAST_VISITORS = 3  # a cell with fewer is not stored, since it could be someone's door
_FITTED_VISITS = 400_000
_VISITS_AT_ONCE = 400_000


@dataclass(frozen=True)
class CellVectors:
    """A vector for each well-visited cell, from which anyone's vector follows.

    Attributes:
        cells: The cells' keys, as `_cell_keys` and `_driver_keys` number them.
        drivers: The id of each cell that is a driver, and a missing value for the others.
        vectors: [cells, size].
    """

    cells: pd.Index
    drivers: pd.Index
    vectors: Vectors

    @classmethod
    def fit(cls, visits: pd.DataFrame, size: int) -> Self:
        """Learn vectors of `size` numbers from the drivers' and passengers' `visits`. No seed plays a part."""
        (passenger, of_passengers), (driver, of_drivers) = (
            _some_people(visits, f"{e}_id") for e in ("passenger", "driver")
        )
        owner = np.concatenate([passenger, driver + passenger.max(initial=-1) + 1])
        # A driver's link to their own cell would only set every driver apart from every other.
        fitted = pd.concat([of_passengers, of_drivers.assign(driver_id=None)])
        blocks = list(_blocks(fitted, owner, owner.max() + 1, fitted["at"].max()))
        matrix = sparse.hstack([block for block, _ in blocks], format="csc")
        cells = np.concatenate([keys for _, keys in blocks])
        visitors = np.diff(matrix.indptr)
        kept = np.flatnonzero(visitors >= min(_LEAST_VISITORS, visitors.max()))
        kept = kept[np.argsort(cells[kept])]
        matrix = matrix[:, kept].tocsr()
        directions = randomized_svd(matrix, size, n_oversamples=size // 2, n_iter=4, random_state=0)[2].T
        people = matrix @ directions
        of_visitors = normalize(matrix.T, "l1") @ normalize(people)
        vectors = directions + of_visitors * (np.linalg.norm(people) / np.linalg.norm(matrix @ of_visitors))
        vectors = np.pad(vectors, [(0, 0), (0, size - vectors.shape[1])]).astype(np.float32)
        drivers = pd.Index(visits["driver_id"].dropna().unique(), dtype="str")
        named = pd.Series(drivers, _driver_keys(drivers)).reindex(cells[kept])
        return cls(named.index, pd.Index(named), vectors)

    def of_people(self, visits: pd.DataFrame, entity: str, ids: pd.Index) -> Vectors:
        """Return the vectors [ids, size] of drivers or passengers. Someone with no visit gets zeros."""
        return self._embed(visits, positions(visits[f"{entity}_id"], ids), len(ids))

    def of_places(self, places: pd.DataFrame) -> Vectors:
        """Return the vector [places, size] of a single visit to each `lat`, `lon` and `minute`."""
        return self._embed(places.assign(at=pd.Timestamp(0), driver_id=None), np.arange(len(places)), len(places))

    def to_table(self) -> pd.DataFrame:
        """Return the columns `cell`, `driver_id`, e0, e1..., as a run stores them. `forget` goes by the id."""
        keys = pd.DataFrame({"cell": self.cells, "driver_id": self.drivers})
        return keys.join(pd.DataFrame(self.vectors).add_prefix("e"))

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Read what `to_table` returned."""
        return cls(pd.Index(table["cell"]), pd.Index(table["driver_id"]), table.iloc[:, 2:].to_numpy(np.float32))

    def _embed(self, visits: pd.DataFrame, owner: Ints, count: int) -> Vectors:
        """Return the vectors of `count` owners, worked out for a few at a time. A visit's owner may be -1, for none."""
        total, latest = np.zeros((count, self.vectors.shape[1]), np.float32), visits["at"][owner >= 0].max()
        at_once = max(count * _VISITS_AT_ONCE // max(len(visits), 1), 1)
        for first in range(0, count, at_once):
            some, theirs = total[first : first + at_once], (owner >= first) & (owner < first + at_once)
            if not theirs.any():
                continue
            for block, keys in _blocks(visits[theirs], owner[theirs] - first, len(some), latest):
                row = self.cells.get_indexer(keys)
                some += block @ (self.vectors[row] * (row >= 0)[:, None])
        return normalize(total, copy=False) if count else total


def drawn_to_passengers(own: Vectors, node: Ints, passenger: Ints, passengers: Vectors) -> Vectors:
    """Return the vectors of drivers or spots, [nodes, size], each drawn towards the mean of its passengers'.

    Args:
        own: [nodes, size], their vectors so far.
        node: [visits], rows of `own`, or -1.
        passenger: [visits], rows of `passengers`, or -1.
        passengers: [passengers, size], the passengers' vectors.
    """
    both = (node >= 0) & (passenger >= 0)
    if not both.any():
        return own
    met = sparse.csr_array(
        (np.ones(both.sum(), np.float32), (node[both], passenger[both])), (len(own), len(passengers))
    )
    return normalize(own + normalize(met.sqrt() @ passengers))


def _some_people(visits: pd.DataFrame, key: str) -> tuple[Ints, pd.DataFrame]:
    """Return the visits of all the people named by `key`, or in a large city of some, and a number for each person.

    They are chosen by a hash of their ids, so that the next training chooses nearly the same ones.
    """
    owner, ids = pd.factorize(visits[key], sort=True)
    order = np.argsort(pd.util.hash_array(ids.to_numpy(object), categorize=False))
    counts = np.bincount(owner[owner >= 0], minlength=len(ids))[order]
    chosen = np.isin(owner, order[counts.cumsum() - counts < _FITTED_VISITS])
    return np.unique(owner[chosen], return_inverse=True)[1], visits[chosen]


def _blocks(
    visits: pd.DataFrame, owner: Ints, count: int, latest: pd.Timestamp
) -> Iterator[tuple[sparse.csr_array, Ints]]:
    """Yield the columns of X, [count, cells], for one scale and shift at a time, with their cells' keys.

    An entry is the square root of the share of a person's visits that fell in the cell. Visits count for more the
    nearer they are to `latest`.
    """
    days_old = ((latest - visits["at"]) / pd.Timedelta(days=1)).to_numpy()
    weight = 0.5 ** (days_old.clip(max=_OLDEST_DAYS) / _HALF_LIFE_DAYS)
    share = (weight / np.bincount(owner, weight)[owner]).astype(np.float32)
    for scale, keys in _cell_keys(visits):
        column, cells = pd.factorize(keys)
        yield scale.weight * sparse.csr_array((share, (owner, column)), (count, len(cells))).sqrt(), cells
    column, drivers = pd.factorize(visits["driver_id"])
    driven = column >= 0
    shares = sparse.csr_array((share[driven], (owner[driven], column[driven])), (count, len(drivers)))
    yield _DRIVER_WEIGHT * shares.sqrt(), _driver_keys(drivers)


def _driver_keys(ids: pd.Index) -> Ints:
    """Return a key for each driver. These are negative, and the keys of places are not."""
    return (pd.util.hash_array(ids.to_numpy(object), categorize=False) | np.uint64(2**63)).view(np.int64)


def _cell_keys(visits: pd.DataFrame) -> Iterator[tuple[_Scale, Ints]]:
    """Yield the key of each visit's cell, for one scale and shift at a time.

    The cells are cubes fixed in the Earth, so they are the same in every run, at any latitude and across longitude 180.
    Stored runs hold these keys: a change to them or to the scales needs a new name for the run's table.
    """
    lat, lon = (np.radians(visits[axis].to_numpy(np.float64)) for axis in ("lat", "lon"))
    point = EARTH_RADIUS_KM * np.stack([1 + np.cos(lat) * np.cos(lon), 1 + np.cos(lat) * np.sin(lon), 1 + np.sin(lat)])
    day_share = visits["minute"].to_numpy(np.float64) / 1440
    for number, (scale, shift) in enumerate((scale, shift) for scale in _SCALES for shift in _SHIFTS):
        x, y, z = (point / scale.km + shift).astype(np.int64)  # each fits in 16 bits
        part = (day_share * scale.parts_of_day + shift).astype(np.int64) % scale.parts_of_day
        yield scale, number << 56 | part << 48 | x << 32 | y << 16 | z

"""Which factors move together, and redrawing them together from other real rides.

Redrawn alone, a passenger's share of low ratings would contradict their mean rating, and the model's answer for such a
passenger, who cannot exist, may even have the wrong sign. So a group takes all its values from one other ride.
"""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial import KDTree

from ml.factors.ride_factors import HISTORY, Factor, FactorChange, Factors
from ml.history.distance import trip_km

ENDS = {"pickup": "start", "drop-off": "end"}
_HISTORIES = {  # each with the factor by which its direction is told
    "passenger": ("passenger's history", "passenger_mean_rating"),
    "driver": ("driver's history", "driver_mean_rating"),
    "pair": ("history together", "pair_recent_rating"),
}
_STUDIED_RIDES = 5000
_WITH_DISTANCE = 0.4  # the rank correlation from which a number counts as following the distance
_WITH_PLACE = 0.5  # the same for a label and a place: Cohen's kappa between neighbouring rides
_TOGETHER = 0.45  # and for any two columns: Cramér's V, which is about this at a correlation of 0.8
_BY_CHANCE = 1e-6
_MOST_BANDS, _RIDES_IN_A_BAND, _MOST_LABELS = 30, 50, 30


@dataclass(frozen=True)
class FactorGroup:
    """Factors that are redrawn together. The first of the `members` gives the group its entity and its direction."""

    name: str
    members: tuple[Factor, ...]


class GroupRedraws:
    """The groups of some rides' factors, and new values for each group that are taken from those rides.

    A number that follows the distance, such as the duration or the fare, is redrawn from rides of about the same
    length. When an end of the trip is redrawn, it keeps its rank among the rides of the new length.

    Attributes:
        groups: Every factor that has a value is in exactly one.
        by_distance: The numbers that follow the distance.
    """

    def __init__(self, factors: Factors) -> None:
        self._values = factors.values.loc[:, factors.values.notna().any()].reset_index(drop=True)
        self._km = trip_km(factors.values["spot"]).reset_index(drop=True)
        bands = int(np.clip(self._km.count() // _RIDES_IN_A_BAND, 1, _MOST_BANDS))
        self._edges = self._km.quantile(np.arange(1, bands) / bands).dropna().unique()
        self._band = self._band_of(self._km)
        studied = np.arange(0, len(self._values), 1 + len(self._values) // _STUDIED_RIDES)
        values, ids = self._values.iloc[studied], factors.ids.reset_index(drop=True).iloc[studied]
        numbers = [name for name in values.select_dtypes("number") if name[0] == "ride" and not _is_history(name)]
        self.by_distance = [name for name in numbers if _follows(values[name], self._km.iloc[studied])]
        self.groups = _groups(values, ids, self.by_distance)

    def redraw(self, group: FactorGroup, rows: NDArray[np.int64], random: np.random.Generator) -> FactorChange:
        """Return new values of a group's factors, and of any that must follow them, for the rides at `rows`."""
        if group.members[0] in self.by_distance:
            ranks = random.random(len(rows))
            return {name: self._at_rank(name, rows, self._band[rows], ranks) for name in group.members}
        donors = random.integers(len(self._values), size=len(rows))
        change = {name: self._values[name].iloc[donors].to_numpy() for name in group.members}
        if group.members[0][0] == "spot" and group.name in ENDS and self.by_distance:
            moved = (
                self._values["spot"].iloc[rows].assign(**{name: change[e, name] for e, name in change if e == "spot"})
            )
            for name in self.by_distance:
                by_band = self._values[name].groupby(self._band)
                ranks = ((by_band.rank() - 0.5) / by_band.transform("count")).fillna(0).to_numpy()[rows]
                change[name] = self._at_rank(name, rows, self._band_of(trip_km(moved)), ranks)
        return change

    def beyond_usual(self, name: Factor, rows: NDArray[np.int64], values: NDArray[Any]) -> NDArray[Any]:
        """Return a factor's values for the rides at `rows`, less the median for their length if it follows that."""
        if name not in self.by_distance:
            return values
        return values - self._values[name].groupby(self._band).transform("median").to_numpy()[rows]

    def _band_of(self, km: pd.Series) -> NDArray[np.int64]:
        """Return each trip's band of length, from 1, or 0 where the length is unknown."""
        return np.where(km.isna(), 0, 1 + np.searchsorted(self._edges, km))

    def _at_rank(
        self, name: Factor, rows: NDArray[np.int64], band: NDArray[np.int64], ranks: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the values at `ranks`, from 0 to 1, in each `band`. A ride with none, or no peers, stays as it is."""
        values = self._values[name].to_numpy(float)
        known = ~np.isnan(values)
        ordered = values[known][np.lexsort([values[known], self._band[known]])]
        count = np.bincount(self._band[known], minlength=len(self._edges) + 2)
        place = (count.cumsum() - count)[band] + (ranks * count[band]).astype(int)
        return np.where(known[rows] & (count[band] > 0), ordered.take(place, mode="clip"), values[rows])


def _is_history(factor: Factor) -> bool:
    return bool(re.fullmatch(HISTORY, factor[1]))


def _follows(values: pd.Series, km: pd.Series) -> bool:
    both = pd.DataFrame({"value": values, "km": km}).dropna()
    return len(both) >= 2 * _RIDES_IN_A_BAND and abs(both.corr("spearman").iloc[0, 1]) >= _WITH_DISTANCE


def _groups(values: pd.DataFrame, ids: pd.DataFrame, by_distance: list[Factor]) -> list[FactorGroup]:
    """Put every column of `values` in a group: the histories, the two ends of the trip, then what the data shows."""
    groups, left = [], list(values)
    for owner, (title, first) in _HISTORIES.items():
        members = [name for name in left if _is_history(name) and name[1].startswith(owner)]
        groups.append(FactorGroup(title, tuple(sorted(members, key=lambda name: name[1] != first))))
    labels = [name for name in values.select_dtypes(exclude="number") if name[0] == "ride"]
    ends = {title: [("spot", f"{end}_lat"), ("spot", f"{end}_lon")] for title, end in ENDS.items()}
    ends = {title: place for title, place in ends.items() if set(place) <= set(left)}
    once = values[ids["passenger_id"].isna() | ~ids["passenger_id"].duplicated()]  # or a phone would follow a home
    for label in labels:
        agreement = {title: _with_place(once[label], once[place[:2]]) for title, place in ends.items()}
        if max(agreement.values(), default=0) >= _WITH_PLACE:
            ends[max(agreement, key=agreement.__getitem__)].append(label)
    groups += [FactorGroup(title, tuple(members)) for title, members in ends.items()]
    left = [name for name in left if not any(name in group.members for group in groups)]
    links = nx.empty_graph(left)
    codes = {name: _coarse(values[name]) for name in left}
    firsts = {e: (ids[f"{e}_id"].isna() | ~ids[f"{e}_id"].duplicated()).to_numpy() for e in ("driver", "passenger")}
    for a, b in combinations(left, 2):
        rows = firsts.get(a[0], slice(None))  # a person's attributes count once
        if a[0] == b[0] and not {a, b} & set(by_distance) and _go_together(codes[a][rows], codes[b][rows]):
            links.add_edge(a, b)
    for linked in nx.connected_components(links):
        members = sorted(linked, key=left.index)
        groups.append(FactorGroup(" and ".join(name for _, name in members), tuple(members)))
    return [group for group in groups if group.members]


def _with_place(labels: pd.Series, places: pd.DataFrame) -> float:
    """Return how much more often than by chance a ride has the label of the nearest other ride, from 0 to 1."""
    known = labels.notna() & places.notna().all(axis=1)
    if known.sum() < _RIDES_IN_A_BAND:
        return 0.0
    codes, points = pd.factorize(labels[known])[0], places[known].to_numpy(float)
    nearest = KDTree(points).query(points, k=2)[1]
    other = np.where(nearest[:, 0] == np.arange(len(codes)), nearest[:, 1], nearest[:, 0])
    chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    return float(((codes == codes[other]).mean() - chance) / (1 - chance)) if chance < 0.9 else 0.0


def _coarse(values: pd.Series) -> NDArray[np.int64]:
    """Return a number's quarter, or the code of one of the commonest labels, or else -1."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > 4:
        return pd.factorize(np.ceil(4 * values.rank(pct=True)))[0]
    return values.value_counts().index[:_MOST_LABELS].get_indexer(values)


def _go_together(a: NDArray[np.int64], b: NDArray[np.int64]) -> bool:
    """Return whether two coarse columns are strongly associated, and beyond chance."""
    known = (a >= 0) & (b >= 0)
    table = np.bincount(a[known] * _MOST_LABELS + b[known], minlength=_MOST_LABELS**2).reshape(_MOST_LABELS, -1)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi_squared, freedom = ((table - expected) ** 2 / expected).sum(), (table.shape[0] - 1) * (table.shape[1] - 1)
    is_strong = chi_squared - freedom >= _TOGETHER**2 * table.sum() * (min(table.shape) - 1)
    return bool(is_strong and stats.chi2.sf(chi_squared, freedom) < _BY_CHANCE)

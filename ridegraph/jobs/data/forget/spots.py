"""Moving the centres of spots that would give away where an erased person went.

A spot's centre is the mean of its visits, so a spot that one commuter filled is centred on their door.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from graph.spots.grid import SpotGrid


@dataclass(frozen=True)
class Visits:
    """The `lat`, `lon` and `minute` of the day of pickups, drop-offs and stops: the erased ones, and the rest."""

    erased: pd.DataFrame
    kept: pd.DataFrame

    @classmethod
    def split(cls, rides: pd.DataFrame, stops: pd.DataFrame, their_rides: pd.Series, their_stops: pd.Series) -> Self:
        """Divide the visits of all rides and stops, by masks that are true for the rows which are erased."""
        return cls(_points(rides[their_rides], stops[their_stops]), _points(rides[~their_rides], stops[~their_stops]))

    def recentred(self, grid: SpotGrid) -> SpotGrid | None:
        """Return the grid with each spot that was mostly theirs centred on its other visits, or else on its box.

        Returns None if there is no such spot. Every place stays in the spot that it was in.
        """
        if self.erased.empty:
            return None
        theirs, others = (grid.locate(*points.to_numpy().T) for points in (self.erased, self.kept))
        counts = [np.bincount(spots, minlength=len(grid)) for spots in (theirs, others)]
        is_theirs = (counts[0] > 0) & (counts[0] >= counts[1])
        for axis, name in enumerate(("lat", "lon")):  # the others may have come after the spots were drawn
            is_theirs |= (counts[0] > 0) & np.isin(grid.centres[:, axis].round(8), self.erased[name].round(8))
        if not is_theirs.any():
            return None
        boxes = (grid.tree.low + grid.tree.high)[grid.tree.leaves] / 2 * [grid.degrees, grid.degrees, grid.minutes]
        medians = self.kept.groupby(others).quantile(0.5, interpolation="lower").reindex(range(len(grid))).to_numpy()
        centres = np.where(np.isnan(medians), boxes, medians)
        return replace(grid, centres=np.where(is_theirs[:, None], centres, grid.centres))


def _points(rides: pd.DataFrame, stops: pd.DataFrame) -> pd.DataFrame:
    places = [
        (rides["start_lat"], rides["start_lon"], rides["start_at"]),
        (rides["end_lat"], rides["end_lon"], rides["end_at"].fillna(rides["start_at"])),
        (stops["lat"], stops["lon"], stops["at"]),
    ]
    points = [{"lat": lat, "lon": lon, "minute": at.dt.hour * 60 + at.dt.minute} for lat, lon, at in places]
    return pd.concat(map(pd.DataFrame, points), ignore_index=True).dropna().astype("float64")

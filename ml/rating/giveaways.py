"""Finding a supplied column that gives the rating away, as one filled in after the ride would."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ml.history.asof import Floats, profile_at
from ml.history.data import RideData
from ml.history.outcomes import is_unhappy
from ml.rating.bins import Bins

_SUSPECT = 0.3  # of the variance. All that is honestly known about a real ride explains about half as much
_BINS = 30
_MOST_RATINGS = 50_000


class Giveaway(NamedTuple):
    table: str
    column: str
    share: float  # that it alone explains of the rating's variance, or of the unhappy label's


def giveaways(data: RideData, unhappy_stars: float) -> list[Giveaway]:
    rides = data.rides[data.rides["rating"].notna()]
    rides = rides.iloc[:: 1 + len(rides) // _MOST_RATINGS]
    asked = rides.assign(at=rides["began"])
    tables = {"rides": rides} | {f"{e}s": profile_at(profile, asked, f"{e}_id") for e, profile in data.profiles.items()}
    outcomes = [rides["rating"].to_numpy(), is_unhappy(rides["rating"], unhappy_stars).to_numpy()]
    columns = (
        Giveaway(table, name.removeprefix("f_"), _explained(values, outcomes))
        for table, frame in tables.items()
        for name, values in frame.filter(regex="^f_").items()
    )
    return [column for column in columns if column.share >= _SUSPECT]


def _explained(values: pd.Series, outcomes: list[Floats]) -> float:
    """The largest R² of predicting an outcome from the others in its bin."""
    if (bins := Bins.fit("", values, _BINS)) is None:
        return 0.0
    position, shares = bins.position(values) + 1, [0.0]
    for centred in filter(np.any, (outcome - outcome.mean() for outcome in outcomes)):
        others = (np.bincount(position, centred)[position] - centred) / np.bincount(position)[position]
        shares.append(float(1 - ((centred - others) ** 2).sum() / (centred**2).sum()))
    return max(shares)

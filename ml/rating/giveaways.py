"""Finding a supplied column that gives the rating away, as one filled in after the ride would."""

from typing import NamedTuple

import pandas as pd

from ml.history.asof import profile_at
from ml.history.data import RideData
from ml.history.outcomes import is_unhappy
from ml.rating.bins import Bins

_SUSPECT = 0.3  # of the variance. All that is honestly known about a real ride explains about half as much
_BINS = 30


class Giveaway(NamedTuple):
    table: str
    column: str
    share: float  # that it alone explains of the rating's variance, or of the unhappy label's


def giveaways(data: RideData, unhappy_stars: float) -> list[Giveaway]:
    rides = data.rides[data.rides["rating"].notna()]
    asked = rides.assign(at=rides["began"])
    tables = {"rides": rides} | {f"{e}s": profile_at(profile, asked, f"{e}_id") for e, profile in data.profiles.items()}
    outcomes = (rides["rating"], is_unhappy(rides["rating"], unhappy_stars))
    columns = (
        Giveaway(table, name.removeprefix("f_"), max(_explained(values, outcome) for outcome in outcomes))
        for table, frame in tables.items()
        for name, values in frame.filter(regex="^f_").items()
    )
    return [column for column in columns if column.share >= _SUSPECT]


def _explained(values: pd.Series, outcome: pd.Series) -> float:
    """R² of predicting each outcome from the others in its bin."""
    bins, centred = Bins.fit("", values, _BINS), outcome - outcome.mean()
    if bins is None or not centred.any():
        return 0.0
    alike = centred.groupby(bins.position(values))
    others = (alike.transform("sum") - centred) / alike.transform("size")
    return float(1 - ((centred - others) ** 2).sum() / (centred**2).sum())

"""`retention`: who is drifting away, how well that can be told, and what follows a bad ride. Nothing is stored."""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd

from ml.history.asof import by_owner_and_time
from ml.history.strays import usual_span
from ml.insights import retention_backtest
from ml.insights.retention import (
    LEARNING_HORIZONS,
    LEAST_DAYS,
    USUAL_HORIZONS,
    RidingDays,
    against_habit,
    learnable_moments,
    leave_probability,
)
from ml.insights.retention_curves import LEAST_PASSENGERS, absence_gap, return_curve
from ridegraph.errors import InputError, InputWarning
from ridegraph.jobs.scores.stored import RideScores
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.settings import read_settings

HORIZON = 30
VIEWS = ("passengers", "backtest", "calibration", "curves", "gaps")
_COLUMNS = ["passenger_id", "leave_probability", "usual_rides", "recent_rides", "spend_at_risk", "last_ride"]
_CURVE_COLUMNS = ["source", "ride", "day", "returned", "returned_low", "returned_high", "rides", "passengers"]
_GAP_COLUMNS = ["source", "bad_rides", "good_rides", "absent_after_bad", "absent_after_good"]
_GAP_COLUMNS += [name + end for name in ("gap", "adjusted") for end in ("", "_low", "_high")]
_DAY = pd.Timedelta(days=1)
_PREDICTED_BAD = 0.1  # of the unrated rides
_HIGHEST_FARE = 0.99  # a quantile, so that one mistyped fare does not head the list


class TooLittleHistoryError(InputError):
    """The rides cannot say who is leaving: they name no passengers, or cover too few days."""


class Retention:
    """The tables of `retention`, each worked out when it is first needed. A ride counts from when it was requested.

    Args:
        folder: The workspace.
        record: The state to read.
        progress: Is told of each stage.
        days: The horizon. To take no ride for so many days is to have left.
        at: Use only the requests before this. Time stops at the last of them: days with no data are no absence.
        scores: The serving run's scores of `record`, if the caller holds them already.

    Raises:
        InputError: `days` is out of range.
        TooLittleHistoryError: No ride names a passenger, or the rides cover under a week.
    """

    def __init__(
        self,
        folder: Folder,
        record: Record,
        progress: Progress,
        days: int = HORIZON,
        at: pd.Timestamp | None = None,
        scores: RideScores | None = None,
    ) -> None:
        if not (1 <= days <= 365 and days == int(days)):
            raise InputError("--days is how long an absence counts as leaving. Give a whole number from 1 to 365.")
        self._folder, self._record, self._progress, self.days = folder, record, progress, int(days)
        self._scores = scores
        progress("Reading riding habits", 0, 0)
        requests = passenger_requests(record)
        requests = requests if at is None else requests[requests["at"] < at]
        if not requests["rode"].any():
            which = "No ride" if at is None else f"No ride before {at:%Y-%m-%d %H:%M}"
            raise TooLittleHistoryError(f"{which} names its passenger, so nobody can be followed. Load some that do.")
        first, last = usual_span(requests["at"])
        is_followed = requests["rode"] & requests["at"].between(first, last)
        rides = requests.loc[is_followed, ["ride_id", "passenger_id", "at", "start_at", "rating", "fare"]]
        self._now = (last + pd.Timedelta(seconds=1) - first.normalize()) / _DAY
        if np.ceil(self._now) < LEAST_DAYS or rides.empty:
            raise TooLittleHistoryError(
                f"The rides cover under {LEAST_DAYS} days, which is too few to tell who is leaving. Load earlier rides."
            )
        passenger, self._ids = pd.factorize(rides["passenger_id"], sort=True)
        kept = SuspectRatings(record).sound_only(rides)[["start_at", "rating", "fare"]]
        self._rides = kept.assign(passenger=passenger, day=(rides["at"] - first.normalize()) / _DAY)
        self._riding = RidingDays(passenger, self._rides["day"].to_numpy())

    @property
    def caution(self) -> str | None:
        """What to tell the user if the data is too short for the chances to be learned from who really left."""
        if learnable_moments(self._riding, self._now, self.days):
            return None
        shorter = int(self._now // LEARNING_HORIZONS)
        remedy = f", or ask about an absence of {shorter} days or fewer" if shorter < self.days else ""
        return (
            f"These {self._now:.0f} days of rides are too few to learn from who then stayed away for {self.days}. So "
            f"the chances are worked out from each passenger's pace, and are rough. Load earlier rides{remedy}."
        )

    @cached_property
    def passengers(self) -> pd.DataFrame:
        """A row for everyone who has ridden, those with the most at risk first. The index is their number."""
        self._progress("Learning who leaves", 0, 0)
        chance, rides = leave_probability(self._riding, self._now, self.days), self._rides
        table = against_habit(self._riding, chance, self._now, self.days)
        fare = rides["fare"].where(rides["fare"] >= 0)
        fare = fare.clip(upper=fare.quantile(_HIGHEST_FARE))
        usual_fare = fare.groupby(rides["passenger"]).mean().fillna(fare.mean())
        table = table.assign(
            passenger_id=self._ids,
            leave_probability=chance,
            spend_at_risk=table["rides_at_risk"] * usual_fare,
            last_ride=rides.groupby("passenger")["start_at"].max().dt.tz_localize(None),
            active=self._riding.since_last(chance.index.to_numpy(), self._now) <= USUAL_HORIZONS * self.days,
        )
        order = ["active", "spend_at_risk", "rides_at_risk", "last_ride"]
        return table.sort_values(order, ascending=False)[[*_COLUMNS, "rides_at_risk", "trend", "active"]]

    @property
    def backtest(self) -> pd.DataFrame:
        """The AUC and Brier score of past forecasts, beside those of recency alone. It may have no rows."""
        return retention_backtest.against_recency(self._replayed)

    @property
    def calibration(self) -> pd.DataFrame:
        """Past forecasts in bands, with the share who then left. It may have no rows."""
        return retention_backtest.calibration(self._replayed)

    @property
    def curves(self) -> pd.DataFrame:
        """The share of passengers who had ridden again, by the days since a bad or a good ride."""
        curves = [
            return_curve(self._riding, some, self.days).assign(source=source, ride="bad" if bad else "good")
            for source, rides in self._judged_rides.items()
            for bad, some in rides.groupby("bad")
        ]
        return (pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()).reindex(columns=_CURVE_COLUMNS)

    @property
    def gaps(self) -> pd.DataFrame:
        """How much more often an absence follows a bad ride than a good one."""
        found = self._judged_rides.items()
        rows = [{"source": source} | absence_gap(self._riding, rides, self.days) for source, rides in found]
        return pd.DataFrame(rows, columns=_GAP_COLUMNS)

    @cached_property
    def _replayed(self) -> pd.DataFrame:
        self._progress("Checking against the past", 0, 0)
        return retention_backtest.replay(self._riding, self._now, self.days)

    @cached_property
    def _judged_rides(self) -> dict[str, pd.DataFrame]:
        """The "rated" and the "predicted" rides that a whole horizon has followed, each marked `bad` or not."""
        manifest = self._record.manifest
        rides = self._rides.loc[self._rides["day"] <= self._now - self.days, ["passenger", "day", "rating"]]
        in_order = by_owner_and_time(rides["passenger"].to_numpy(), rides["day"].to_numpy())
        rides = rides.iloc[in_order]  # which makes the searches in `RidingDays` quick
        run = Run.find(self._folder, manifest) if manifest.rating_run else None
        stars = run.summary["config"]["unhappy_stars"] if run else read_settings(self._folder.path).phine.unhappy_stars
        rated = rides[rides["rating"].notna()]
        found = {"rated": rated.assign(bad=rated["rating"] <= stars)}
        if run and run.predicts:
            scores = (self._scores or RideScores(self._record, run, self._progress)).by_row["unhappy_probability"]
            unrated = rides[rides["rating"].isna()].join(scores, how="inner")
            chance = unrated["unhappy_probability"]
            found["predicted"] = unrated.assign(bad=chance > chance.quantile(1 - _PREDICTED_BAD))
        return {
            source: some
            for source, some in found.items()
            if (some.groupby("bad")["passenger"].nunique() >= LEAST_PASSENGERS).sum() == 2
        }


def retention(folder: Folder, progress: Progress, *, days: int, view: str) -> pd.DataFrame:
    """Return one of the `VIEWS`, as of the latest request.

    Raises:
        InputError: There is no such view, `days` is out of range, or the rides cannot say who is leaving.
    """
    if view not in VIEWS:
        raise InputError(f"There is no view {view!r}. Choose --view from {', '.join(VIEWS)}.")
    found = Retention(folder, Record(folder, folder.manifest()), progress, days)
    if view == "passengers" and found.caution:
        warnings.warn(found.caution, InputWarning, stacklevel=3)
    return getattr(found, view).reset_index(drop=True)


def at_risk_scores(folder: Folder, record: Record, at: pd.Timestamp, progress: Progress) -> pd.Series:
    """Return the `spend_at_risk` of the passengers who were active at `at`, by id, from what was known before then.

    Where the rides have no fares, it is their `rides_at_risk`.

    Raises:
        InputError: The rides before `at` cannot say who is leaving.
    """
    active = Retention(folder, record, progress, at=at).passengers.query("active").set_index("passenger_id")
    return active["spend_at_risk"].fillna(active["rides_at_risk"])

"""The call list: the passengers whose recent ride was rated low or probably went badly, each with their worst.

`calls`, the Rides page and `cohort create --unhappy` all take it from here.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ml.history.events import rating_known_at
from ml.history.strays import last_usual
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.contacted_passengers import read_contacts
from ridegraph.ingest.readers.frames import Source
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.insights.retention import Retention, TooLittleHistoryError
from ridegraph.jobs.scores.stored import RideScores
from ridegraph.results import Progress
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohorts import CONTROL, SavedCohorts
from ridegraph.workspace.record.coupons.coupon_rule import CouponRule
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import sound_rides
from ridegraph.workspace.runs.rating_runs import Run

CALL = "call"  # the coupon of a cohort that is a call list
ORDERS = ("chance", "spend")
KINDS = ("rated", "unrated")
_COLUMNS = ["passenger_id", "ride_id", "driver_id", "start_at", "unhappy_probability", "predicted_rating"]
_COLUMNS += ["prior_ratings", "reasons", "rating", "rides_since", "leave_probability", "spend_at_risk", "flag"]
_RISKS = ["leave_probability", "spend_at_risk", "rides_at_risk"]


@dataclass(frozen=True)
class CallRequest:
    """Which passengers to list.

    Attributes:
        top: The most to list.
        days: How far to look back from the latest ride, stray dates aside.
        order: "chance" for the likeliest to be unhappy first, or "spend" for that chance times their spend at risk.
        only: "rated" or "unrated" to list only such rides, or None for both.
        contacted: Files of passengers who were contacted. Their rides up to the last contact are left out.
        encoding: The encoding of those files, if it is not UTF-8.

    Raises:
        InputError: An attribute is out of range.
    """

    top: int = 50
    days: float = 7
    order: str = "chance"
    only: str | None = None
    contacted: Sequence[Source] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.top < 1 or not self.days > 0:
            raise InputError("--top counts passengers and --days counts days. Give each a number above 0.")
        if self.order not in ORDERS:
            raise InputError(f"There is no order {self.order!r}. Choose --order from {', '.join(ORDERS)}.")
        if self.only not in (None, *KINDS):
            raise InputError(f"There is no kind of ride {self.only!r}. Choose --only from {', '.join(KINDS)}.")


class CallList:
    """Makes call lists from one run's scores of one state of the record.

    Args:
        scores: Those scores.
        who_is_leaving: Returns `Retention.passengers` for that state. It is called at most once, for a list.
    """

    def __init__(self, scores: RideScores, who_is_leaving: Callable[[], pd.DataFrame]) -> None:
        self._scores, self._who_is_leaving, self._record = scores, who_is_leaving, scores.record

    def candidates(self, request: CallRequest) -> pd.DataFrame:
        """Return the rides of the request's days that may call for a call, of passengers who may be called.

        Those who have opted out may not, nor those held out of a saved call list that is still being measured. A ride
        with no passenger is kept only if no ride has one.
        """
        everything = sound_rides(self._record)
        age_in_days = (last_usual(everything["start_at"]) - everything["start_at"]) / pd.Timedelta(days=1)
        rides = _maybe_unhappy(everything[age_in_days.between(0, request.days)], self._scores)
        if everything["passenger_id"].count():
            rides = rides.dropna(subset="passenger_id")
        if request.only:
            rides = rides[rides["rating"].notna() == (request.only == "rated")]
        for path in request.contacted:
            contacts = read_contacts(path, self._record.manifest.rules, request.encoding)
            rides = rides[~(rides["start_at"] <= contacts.reindex(rides["passenger_id"]).set_axis(rides.index))]
        named, members = pd.Index(rides["passenger_id"].dropna().unique()), self.being_measured
        barred = named[CouponRule(self._record).refusals(named) != ""]
        barred = barred.union(members.loc[members["arm"] == CONTROL, "passenger_id"])
        return rides[~among(rides["passenger_id"], barred)]

    def listed(self, candidates: pd.DataFrame, request: CallRequest) -> pd.DataFrame:
        """Return the first of these candidates in the request's order, each passenger once, with what a caller needs.

        Raises:
            InputError: The order is by spend, and the rides cannot say what is at risk.
        """
        if request.order == "spend" and self._risks.empty:
            raise InputError("Spend at risk needs a week of rides that name passengers. Order the list by chance.")
        rides = candidates.join(self._risks, on="passenger_id")
        rides["at_risk"] = rides["spend_at_risk"].fillna(rides["rides_at_risk"])
        rides["stake"] = rides["unhappy_probability"] * (rides["at_risk"] if request.order == "spend" else 1)
        order = {"stake": False, "unhappy_probability": False, "rating": True, "at_risk": False, "start_at": False}
        rides = rides.sort_values(list(order), ascending=list(order.values()))
        rides = rides[rides["passenger_id"].isna() | ~rides["passenger_id"].duplicated()].head(request.top)
        rides = rides.join(self._scores.reasons(rides)).assign(rides_since=self._rides_since(rides))
        return rides.assign(start_at=rides["start_at"].dt.tz_localize(None))[_COLUMNS].reset_index(drop=True)

    @cached_property
    def being_measured(self) -> pd.DataFrame:
        """The `passenger_id` and `arm` of each member of a saved call list whose days have not passed yet."""
        saved = SavedCohorts.read(self._record)
        rule = CouponRule(self._record, saved)
        return saved.members(*(wave for wave in saved.waves if wave.definition.coupon == CALL and rule.is_open(wave)))

    @cached_property
    def _risks(self) -> pd.DataFrame:
        with suppress(TooLittleHistoryError):
            return self._who_is_leaving().set_index("passenger_id")[_RISKS]
        return pd.DataFrame(index=pd.Index([], dtype="str"), columns=_RISKS, dtype=float)

    def _rides_since(self, listed: pd.DataFrame) -> np.ndarray:
        """Return how many rides each listed passenger has taken after the listed one."""
        rides = sound_rides(self._record)
        theirs = rides[among(rides["passenger_id"], listed["passenger_id"])]
        listed_at = listed.dropna(subset="passenger_id").set_index("passenger_id")["start_at"]
        is_later = theirs["start_at"] > listed_at.reindex(theirs["passenger_id"]).set_axis(theirs.index)
        return is_later.groupby(theirs["passenger_id"]).sum().reindex(listed["passenger_id"], fill_value=0).to_numpy()


def open_call_list(folder: Folder, progress: Progress, run_name: str | None) -> CallList:
    """Return the call lists of the named run, or else of the serving one, with a warning if its model is no good.

    Raises:
        InputError: No run can predict, or the rides name no passengers.
    """
    record = Record(folder, folder.manifest())
    scores = RideScores(record, Run.find(folder, record.manifest, run_name), progress)
    if not record.columns("rides", ["passenger_id"])["passenger_id"].count():
        raise InputError("The rides name no passengers to call. `ridegraph predict --reasons` scores the rides.")
    if doubt := doubt_about(scores.run.summary["metrics"]):
        warnings.warn(doubt, InputWarning, stacklevel=4)
    return CallList(scores, lambda: Retention(folder, record, progress).passengers)


def calls(folder: Folder, progress: Progress, request: CallRequest, run_name: str | None) -> pd.DataFrame:
    """Return a row for each passenger to call, by the named run's scores or else the serving run's."""
    call_list = open_call_list(folder, progress, run_name)
    return call_list.listed(call_list.candidates(request), request)


def unhappy_scores(record: Record, run: Run, at: pd.Timestamp, days: float, progress: Progress) -> pd.Series:
    """Return, by passenger id, the highest chance that a ride of the `days` before `at` went badly.

    If `at` lies in the past, a rating that was given after it is not read.
    """
    rides = sound_rides(record, "end_at", "rated_at")
    rides = rides[rides["start_at"].between(at - pd.Timedelta(days=days), at, inclusive="left")]
    if at < data_now(record):
        rides = rides.assign(rating=rides["rating"].where(rating_known_at(rides) < at))
    return _maybe_unhappy(rides, RideScores(record, run, progress)).groupby("passenger_id")["unhappy_probability"].max()


def _maybe_unhappy(rides: pd.DataFrame, scores: RideScores) -> pd.DataFrame:
    """Return those of the rides that are unrated or rated low, with their scores. A low rating makes the chance 1."""
    rides = rides[~(rides["rating"] > scores.run.summary["config"]["unhappy_stars"])].join(scores.by_row)
    return rides.assign(unhappy_probability=rides["unhappy_probability"].mask(rides["rating"].notna(), 1))

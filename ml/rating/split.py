"""Dividing rides into training, validation and test: one after the other in time, or within each passenger's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from ml.errors import CannotTrainError
from ml.history.data import RideData
from ml.history.strays import last_usual

TEST_SHARE = 0.2  # of all rides
ROLLING_SHARE = 0.3  # of all rides, in the tests of several cuts together
VALIDATION_SHARE = 0.15  # of the rides before the test
_LEAST = {"training": 30, "validation": 5, "test": 5}
_LEAST_IN_ALL = 50
_REMEDY = "Load more rated rides, or run `train --embeddings-only` to learn embeddings without ratings."


@dataclass(frozen=True)
class RideSplit:
    """Rides divided into `training`, `validation` and `test`.

    Attributes:
        make_history: Builds `history` when it is first needed.
        validation_from: Where validation begins, and the training graph stops. None for a split by passenger.
        test_from: Where the test begins. None for a split by passenger.
        by_rated_rides: Whether the cuts had to go by shares of the rated rides, rather than of all rides.
    """

    training: RideData
    validation: RideData
    make_history: Callable[[], RideData]
    test: RideData
    validation_from: pd.Timestamp | None = None
    test_from: pd.Timestamp | None = None
    by_rated_rides: bool = False

    @cached_property
    def history(self) -> RideData:
        """All that a test prediction may know: the training and the validation rides."""
        return self.make_history()

    def shortage(self) -> str | None:
        """Return each part's count of ratings in words if any part has too few, and otherwise None."""
        counts = {name: getattr(self, name).rides["rating"].count() for name in _LEAST}
        found = ", ".join(f"{counts[name]} for {name} (needs {least})" for name, least in _LEAST.items())
        return found if any(counts[name] < least for name, least in _LEAST.items()) else None


def split_by_time(data: RideData, test_from: pd.Timestamp | None = None, *, cuts: int = 1) -> list[RideSplit]:
    """Return a split for each of several cuts in time. Each one's test ends at the next cut.

    Cuts go by shares of all rides. Where that leaves a part short of ratings, they go by shares of the rated ones.

    Args:
        data: All the rides.
        test_from: The time of the only cut, in place of one chosen by shares.
        cuts: The number of cuts.

    Raises:
        CannotTrainError: There are too few ratings in all, or in one part.
    """
    check_enough_ratings(data.rides)
    began, share = data.rides["began"], TEST_SHARE if cuts == 1 else ROLLING_SHARE / cuts
    for times, by_rated_rides in ((began, False), (began[data.rides["rating"].notna()], True)):
        starts = [test_from] if test_from else [last_share_from(times, share * left) for left in range(cuts, 0, -1)]
        splits = [_cut(data, times, *span, by_rated_rides) for span in zip(starts, [*starts[1:], None], strict=True)]
        short = next((split for split in splits if split.shortage()), None)
        if short is None:
            return splits
    assert short
    move = "Move the cut with `train --test-from`." if cuts == 1 else "Ask for fewer --cuts."
    raise CannotTrainError(
        f"Too few ratings on one side of the cut at {short.test_from:%Y-%m-%d %H:%M}: {short.shortage()}. A rating "
        f"counts from when it was given. {move} {_REMEDY}"
    )


def split_by_passenger(data: RideData) -> RideSplit:
    """Return the paper's split, in which each passenger's latest fifth of rides is the test.

    It trains on other passengers' rides that came later than a tested one.

    Raises:
        CannotTrainError: There are too few ratings in all, or in one part.
    """
    check_enough_ratings(data.rides)
    by_passenger = data.rides.groupby("passenger_id")["began"]
    place = (by_passenger.cumcount() / by_passenger.transform("size")).fillna(0)
    tested, held_out = place >= 1 - TEST_SHARE, place >= (1 - TEST_SHARE) * (1 - VALIDATION_SHARE)
    history = partial(_only, data, ~tested)
    split = RideSplit(_only(data, ~held_out), _only(data, held_out & ~tested), history, _only(data, tested))
    if split.shortage():
        raise CannotTrainError(
            f"Too few ratings to split by passenger: {split.shortage()}. Only passengers with five rides or more have "
            "any tested. Use --split time."
        )
    return split


def keep_recent_ratings(data: RideData, window: pd.Timedelta | None) -> RideData:
    """Return the rides with their ratings blanked, but for those in the latest `window` of time, if one is given.

    A few rides dated far ahead do not move the window.

    Raises:
        CannotTrainError: The window holds too few ratings.
    """
    if window is None:
        return data
    began = data.rides["began"]
    rating = data.rides["rating"].where(began >= last_usual(began) - window)
    if rating.count() < _LEAST["training"]:
        raise CannotTrainError(
            f"Too few ratings in the window: {rating.count()} rides of its {window / pd.Timedelta(days=1):g} days are "
            f"rated, and {_LEAST['training']} are needed. Widen --window."
        )
    return replace(data, rides=data.rides.assign(rating=rating))


def check_enough_ratings(rides: pd.DataFrame) -> None:
    """Raise `CannotTrainError` if too few of the rides have a `rating` for any split."""
    if (rated := rides["rating"].count()) < _LEAST_IN_ALL:
        raise CannotTrainError(
            f"Too few ratings to train on: {rated} rides are rated, and {_LEAST_IN_ALL} are needed. {_REMEDY}"
        )


def _cut(data: RideData, times: pd.Series, start: pd.Timestamp, end: pd.Timestamp | None, by_rated: bool) -> RideSplit:
    """Split for a test from `start` to `end`. Validation takes the last share of the `times` before it."""
    earlier, history, began = times[times < start], partial(data.before, start), data.rides["began"]
    validation_from = last_share_from(earlier, VALIDATION_SHARE) if len(earlier) else start
    validation = _only(data, began >= validation_from).before(start)
    test = _only(data, began >= start if end is None else began.between(start, end, inclusive="left"))
    return RideSplit(data.before(validation_from), validation, history, test, validation_from, start, by_rated)


def last_share_from(times: pd.Series, share: float) -> pd.Timestamp:
    """Return the time at which the latest `share` of `times` begins."""
    return times.sort_values().iloc[int(len(times) * (1 - share))]


def _only(data: RideData, rows: pd.Series) -> RideData:
    return replace(data, rides=data.rides[rows])

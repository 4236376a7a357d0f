"""Training, validation and test, one after the other in time."""

from dataclasses import dataclass, replace

import pandas as pd

from ml.errors import CannotTrainError
from ml.history.data import RideData, rating_known_at

TEST_SHARE = 0.2  # of all rides
VALIDATION_SHARE = 0.15  # of the rides before the test
_LEAST = {"training": 30, "validation": 5, "test": 5}
_LEAST_IN_ALL = 50
_REMEDY = "Load more rated rides, or run `train --embeddings-only` to learn embeddings without ratings."


@dataclass(frozen=True)
class Split:
    validation_from: pd.Timestamp
    test_from: pd.Timestamp
    by_rated_rides: bool = False

    def training(self, data: RideData) -> RideData:
        return data.before(self.validation_from)

    def validation(self, data: RideData) -> RideData:
        return _since(data.before(self.test_from), self.validation_from)

    def test(self, data: RideData) -> RideData:
        return _since(data, self.test_from)


def split_by_time(data: RideData, test_from: pd.Timestamp | None = None) -> Split:
    """Cut by shares of all rides; where that leaves a part short of ratings, by shares of the rated ones."""
    began, rated = data.rides["began"], data.rides["rating"].notna()
    if rated.sum() < _LEAST_IN_ALL:
        raise CannotTrainError(
            f"Too few ratings to train on: {rated.sum()} rides are rated, and {_LEAST_IN_ALL} are needed. {_REMEDY}"
        )
    known = rating_known_at(data.rides)
    for times, by_rated_rides in ((began, False), (began[rated], True)):
        test = _last_share_from(times, TEST_SHARE) if test_from is None else test_from
        earlier = times[times < test]
        validation = _last_share_from(earlier, VALIDATION_SHARE) if len(earlier) else test
        parts = {
            "training": known < validation,
            "validation": (began >= validation) & (known < test),
            "test": began >= test,
        }
        counts = {name: int((rated & part).sum()) for name, part in parts.items()}
        if all(counts[name] >= least for name, least in _LEAST.items()):
            return Split(validation, test, by_rated_rides)
    found = ", ".join(f"{counts[name]} for {name} (needs {least})" for name, least in _LEAST.items())
    raise CannotTrainError(
        f"Too few ratings on one side of the cut at {test:%Y-%m-%d %H:%M}: {found}. A rating counts from when it was "
        f"given. Move the cut with --test-from. {_REMEDY}"
    )


def _last_share_from(times: pd.Series, share: float) -> pd.Timestamp:
    return times.sort_values().iloc[int(len(times) * (1 - share))]


def _since(data: RideData, start: pd.Timestamp) -> RideData:
    return replace(data, rides=data.rides[data.rides["began"] >= start])

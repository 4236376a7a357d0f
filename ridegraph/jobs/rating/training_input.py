"""What `train`, `compare` and the studies all start from: the rides without leaks, and the settings."""

from dataclasses import asdict, dataclass
from typing import Any

from ml.history.data import RideData
from ml.rating.fitting import RatingFitOptions
from ml.rating.model import choose_device
from ridegraph.errors import InputError
from ridegraph.jobs.rating.memory_estimate import check_fit
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data, stored_rides
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.record.usable_columns import Column, giveaway_columns, without_columns
from ridegraph.workspace.settings import Settings, TrainSettings, check_model, overridden

UNEVEN = "Ratings are spread unevenly in time, so the cuts divide the rated rides rather than all rides."


@dataclass(frozen=True)
class FitRequest:
    """None leaves the choice to ridegraph.toml."""

    model: str | None = None
    seed: int | None = None
    device: str | None = None
    preset: str | None = None
    unhappy_stars: float | None = None


@dataclass(frozen=True)
class TrainingInput:
    """The rides that a rating model may learn from, how to fit it, and what was left out."""

    data: RideData
    recipe: RatingFitOptions
    settings: TrainSettings
    giveaways: list[Column]
    notices: list[str]

    @property
    def description(self) -> dict[str, Any]:
        """What a run's summary says of its input."""
        return self.settings.model_dump() | {"giveaways": self.giveaways, "warnings": self.notices}


def prepare(record: Record, settings: Settings, request: FitRequest) -> TrainingInput:
    asked = asdict(request)
    unhappy_stars = asked.pop("unhappy_stars")
    choice = overridden(settings.train, **asked)
    check_model(choice.model)
    config = overridden(settings.phine_with(choice.preset), unhappy_stars=unhappy_stars)
    check_fit("train", record, config)
    data, grid = ride_data(record), record.grid
    if data.rides.empty or grid is None:
        raise InputError("The workspace holds no ride that had a driver. Load some with `ridegraph load FILE`.")
    recipe = RatingFitOptions(choice.model, config, grid, choice.seed, choose_device(choice.device))
    giveaways = giveaway_columns(record, data, config.unhappy_stars)
    notices = [*giveaways.values(), *SuspectRatings(record).notices(stored_rides(record))]
    return TrainingInput(without_columns(data, giveaways), recipe, choice, list(giveaways), notices)

"""What `train`, `retrain`, `compare` and `study` all start from: the rides without leaks, and the settings."""

from dataclasses import asdict, dataclass
from typing import Any

from ml.history.data import PEOPLE, RideData
from ml.phine.config import PhineConfig
from ml.rating.fitting import RatingFitOptions
from ridegraph.errors import InputError
from ridegraph.jobs.hardware import choose_device
from ridegraph.jobs.rating.memory_estimate import check_fit
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data, stored_rides
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.record.usable_columns import Column, giveaway_columns, without_columns
from ridegraph.workspace.settings import Settings, TrainSettings, check_model, overridden

UNEVEN_RATINGS = "Ratings are spread unevenly in time, so the cuts divide the rated rides rather than all rides."


@dataclass(frozen=True)
class FitRequest:
    """The flags that say how to fit a rating model. None leaves the choice to ridegraph.toml."""

    model: str | None = None
    seed: int | None = None
    device: str | None = None
    preset: str | None = None
    unhappy_stars: float | None = None


@dataclass(frozen=True)
class TrainingInput:
    """The rides that a rating model may learn from, how to fit it, and what was left out.

    Attributes:
        settings: The `[train]` settings, with the flags applied.
        giveaways: The columns that were left out because they give the rating away.
        notices: Warnings about those columns, and about ratings that are set aside as suspect.
    """

    data: RideData
    options: RatingFitOptions
    settings: TrainSettings
    giveaways: list[Column]
    notices: list[str]

    @property
    def description(self) -> dict[str, Any]:
        """Return what a run's run.json says of its input."""
        return self.settings.model_dump() | {"giveaways": self.giveaways, "warnings": self.notices}


def checked_settings(record: Record, settings: Settings, request: FitRequest) -> tuple[TrainSettings, PhineConfig]:
    """Return the `[train]` and `[phine]` settings with the flags applied. This is quick, as it reads few columns.

    Raises:
        RideGraphError: A flag is not valid, or the training would not fit in memory.
    """
    asked = asdict(request)
    unhappy_stars = asked.pop("unhappy_stars")
    chosen = overridden(settings.train, **asked)
    check_model(chosen.model)
    config = overridden(settings.phine_with(chosen.preset), unhappy_stars=unhappy_stars)
    check_fit("train", record, config)
    return chosen, config


def prepare(record: Record, settings: Settings, request: FitRequest) -> TrainingInput:
    """Read the stored rides, leave out the columns that give the rating away, and apply the flags to the settings.

    Raises:
        InputError: A flag is not valid, or the workspace holds no ride or request that names anyone.
    """
    chosen, config = checked_settings(record, settings, request)
    data, grid = ride_data(record), record.grid
    named = [rows[f"{entity}_id"].count() for rows in (data.rides, data.requests) for entity in PEOPLE]
    if grid is None or not any(named):
        raise InputError(
            "The workspace holds no ride or request that names a passenger or a driver. Load some with "
            "`ridegraph load FILE`."
        )
    options = RatingFitOptions(chosen.model, config, grid, chosen.seed, choose_device(chosen.device))
    giveaways = giveaway_columns(record, data, config.unhappy_stars)
    notices = [*giveaways.values(), *SuspectRatings(record).notices(stored_rides(record))]
    return TrainingInput(without_columns(data, giveaways), options, chosen, list(giveaways), notices)

"""What `train`, `compare` and the studies all start from: the rides, the settings, and a look for leaks."""

from dataclasses import asdict, dataclass

from ml.history.data import RideData
from ml.rating.fitting import Recipe
from ml.rating.giveaways import giveaways
from ml.rating.model import choose_device
from ridegraph.errors import InputError
from ridegraph.jobs.sizing import check_fit
from ridegraph.workspace.record import Record
from ridegraph.workspace.settings import Settings, TrainSettings, check_model, overridden
from ridegraph.workspace.traffic import ride_data

UNEVEN = "Ratings are spread unevenly in time, so the cuts divide the rated rides rather than all rides."


@dataclass(frozen=True)
class RecipeRequest:
    """None leaves the choice to ridegraph.toml."""

    model: str | None = None
    seed: int | None = None
    device: str | None = None
    preset: str | None = None
    unhappy_stars: float | None = None


def prepare(record: Record, settings: Settings, request: RecipeRequest) -> tuple[RideData, Recipe, TrainSettings]:
    asked = asdict(request)
    unhappy_stars = asked.pop("unhappy_stars")
    choice = overridden(settings.train, **asked)
    check_model(choice.model)
    config = overridden(settings.phine_with(choice.preset), unhappy_stars=unhappy_stars)
    check_fit("train", record, config)
    data, grid = ride_data(record), record.grid
    if data.rides.empty or grid is None:
        raise InputError("The workspace holds no ride that had a driver. Load some with `ridegraph load FILE`.")
    return data, Recipe(choice.model, config, grid, choice.seed, choose_device(choice.device)), choice


def giveaway_warnings(data: RideData, recipe: Recipe) -> list[str]:
    return [
        f"Column {found.column!r} of {found.table} may give the rating away: alone it explains {found.share:.0%} of "
        "the variance. If it is filled in after the rating, these figures flatter the model; load the table again "
        f"with --ignore {found.column}."
        for found in giveaways(data, recipe.config.unhappy_stars)
    ]

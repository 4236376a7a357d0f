"""Reading and checking a workspace's ridegraph.toml, which sets the defaults of its commands."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from ml.intent.features.config import IntentConfig
from ml.phine.config import MODELS, PRESETS, PhineConfig
from ridegraph.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GridSettings(_Section):
    """The `[grid]` section, which sets how spots are drawn.

    Attributes:
        degrees: The side of the smallest cell, in latitude and longitude.
        minutes: The length of the shortest time slot.
        min_visits: The fewest visits that a spot should have. None chooses it from the data.
    """

    degrees: float = Field(default=0.001, ge=0.0001, le=1)
    minutes: PositiveInt = 10
    min_visits: PositiveInt | None = None

    @field_validator("minutes")
    @classmethod
    def _divides_the_day(cls, minutes: int) -> int:
        if 1440 % minutes:
            raise ValueError("should divide the 1440 minutes of a day evenly")
        return minutes


class TrainSettings(_Section):
    """The `[train]` section: the defaults for the options of `train` that have the same names."""

    model: str = "best"
    preset: str = "default"
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: str = "auto"


class FactorSettings(_Section):
    """The `[factors]` section, which corrects the kind that the ranking gives a factor.

    Attributes:
        changeable: The factors that the operator can change, by the names that `factors` shows.
        context: The factors that they cannot.
    """

    changeable: tuple[str, ...] = ()
    context: tuple[str, ...] = ()

    @property
    def kinds(self) -> dict[str, str]:
        """The chosen kind of each named factor."""
        return dict.fromkeys(self.context, "context") | dict.fromkeys(self.changeable, "changeable")


class QuerySettings(_Section):
    """The `[query]` section: the seconds, rows and memory that a Cypher query may take."""

    timeout: float = Field(default=30, gt=0, le=86_400)
    limit: PositiveInt = 100_000
    memory_mib: int = Field(default=2048, ge=256)


class RetrainSettings(_Section):
    """The `[retrain]` section.

    Attributes:
        inbox: The folder in which new exports arrive, relative to the workspace.
        settle_seconds: How long a file must have stayed unchanged before it is loaded.
        wait: How many minutes to wait for another writer.
        window: How many of the latest days to train on. None means all.
        intent: Whether the intent model is retrained too.
        min_ratings: The fewest ratings on which a rating candidate is judged.
        min_requests: The fewest samples followed by a request on which an intent candidate is judged.
        tolerance: How much worse than the serving model a candidate may be and still be promoted, as a share.
        keep_runs: How many of each model's latest runs are kept.
        out_sql: The URL, without a password, of the database that gets every ride's scores after each retrain.
        out_table: The table that holds them.
        out_schema: That table's schema. None means the user's own.
        report: The folder that gets each week's report as a page, relative to the workspace. None writes none.
    """

    inbox: str | None = None
    settle_seconds: float = Field(default=10, ge=0, le=3600)
    wait: float = Field(default=0, ge=0, le=1440)
    window: float | None = Field(default=None, gt=0, le=36_500)
    intent: bool = True
    min_ratings: int = Field(default=200, ge=10)
    min_requests: int = Field(default=200, ge=10)
    tolerance: float = Field(default=0.03, ge=0)
    keep_runs: PositiveInt = 10
    out_sql: str | None = None
    out_table: str | None = None
    out_schema: str | None = None
    report: str | None = None

    @property
    def span(self) -> pd.Timedelta | None:
        """The `window` as a length of time."""
        return pd.Timedelta(days=self.window) if self.window else None


class Settings(_Section):
    """The whole of ridegraph.toml, with a field for each section."""

    grid: GridSettings = GridSettings()
    train: TrainSettings = TrainSettings()
    phine: PhineConfig = PhineConfig()
    intent: IntentConfig = IntentConfig()
    factors: FactorSettings = FactorSettings()
    query: QuerySettings = QuerySettings()
    retrain: RetrainSettings = RetrainSettings()

    def phine_with(self, preset: str) -> PhineConfig:
        """Return a preset's configuration, overridden by whatever the `[phine]` section sets.

        Raises:
            InputError: There is no such preset.
        """
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. Choose --preset from {', '.join(PRESETS)}.")
        return PhineConfig(**PRESETS[preset] | self.phine.model_dump(exclude_unset=True))


def check_model(name: str) -> None:
    """Raise `InputError` unless a rating model has this name."""
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose --model from {', '.join(MODELS)}.")


def read_settings(workspace: Path) -> Settings:
    """Return the workspace's settings, which are the defaults if it has no ridegraph.toml.

    Raises:
        InputError: The file is not valid TOML, or a setting is unknown or out of range.
    """
    path = workspace / "ridegraph.toml"
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error
    return _validated(Settings, content, f"{path}: ")


def overridden(section: _Model, **arguments: Any) -> _Model:
    """Return a section with the arguments that are not None in place of its values.

    Raises:
        InputError: An argument is not valid. The message names it as a flag.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    return _validated(type(section), section.model_dump() | given, "--")


def _validated(model: type[_Model], content: dict[str, Any], where: str) -> _Model:
    """Build the model, or raise `InputError` for its first fault. `where` is the file's name, or "--" for flags."""
    try:
        return model(**content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        name = ".".join(map(str, first["loc"]))
        if where == "--":
            name = name.replace("_", "-")
        raise InputError(f"{where}{name}: {problem}. Correct or remove it.") from error

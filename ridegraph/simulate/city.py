"""Writing the simulated city as the files that a fleet would export."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.simulate.ratings import EFFECTS, NO_EFFECT, rate
from ridegraph.simulate.searches import make_pois, make_queries, make_visits
from ridegraph.simulate.shapes import Shape, shape_of
from ridegraph.simulate.trips import make_stops, make_trips
from ridegraph.simulate.world import START, World, at_minute, make_world, with_traits

MARKER = "simulation.json"
RESPONSES = "responses.csv"  # written by `simulate_coupons`

_TABLES = ("rides", "stops", "drivers", "passengers", "pois", "queries", "visits", "weather")
_LEAST_RIDES = 50
_TRAITS = 50  # with those that every city has, the paper's 52 attributes of a driver and 51 of a passenger


def simulate_city(
    folder: str | os.PathLike[str], *, rides: int | None = None, seed: int = 0, preset: str | None = None
) -> dict[str, Path]:
    """Simulate a city, and write a CSV file for each input table.

    The true effects on ratings are written beside the tables, in `simulation.json`. An earlier simulation in the same
    folder is replaced.

    Args:
        folder: Where to write the files. It is created if it is missing.
        rides: The number of completed rides, at least 50. The default is the preset's, or else 30,000. `rides.csv` is
            longer, since it also has cancelled requests and a row for each passenger who shared a ride.
        seed: A number from 0 up. The same seed gives the same files.
        preset: `"day"` or `"week"`, for the numbers of days, rides and people in the PHINE paper's data. If `rides` is
            given too, the people are scaled in proportion.

    Returns:
        The path of each file by its table: `rides`, `stops`, `drivers`, `passengers`, `pois`, `queries`, `visits` and
            `weather`.

    Raises:
        InputError: `rides` or `seed` is too small, the preset is unknown, `folder` is a file, or it holds a table's
            file that was not simulated.

    Examples:
        >>> files = simulate_city("city", rides=5000, seed=1)
        >>> report = Workspace("city-workspace").load(files["rides"])
    """
    folder, shape = Path(folder), shape_of(preset, rides)
    if shape.rides < _LEAST_RIDES or seed < 0:
        raise InputError(f"Give --rides of {_LEAST_RIDES} or more, and a --seed of 0 or more.")
    paths = {name: folder / f"{name}.csv" for name in _TABLES}
    taken = [path for path in paths.values() if path.exists()] if not (folder / MARKER).exists() else []
    if taken or folder.is_file():
        raise InputError(f"{taken[0] if taken else folder} exists and was not simulated. Choose another folder.")
    tables = _tables(np.random.default_rng(seed), shape)
    truth = {"simulated": True, "rides": shape.rides, "seed": seed, "effects": EFFECTS, "no_effect": NO_EFFECT}
    if preset:
        truth |= {"preset": preset, "no_effect": (*NO_EFFECT, *tables["drivers"].filter(like="trait_"))}
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / MARKER).exists():
        (folder / RESPONSES).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, table in tables.items():
            table.to_csv(Path(scratch, name), index=False, lineterminator="\n")
        (folder / MARKER).write_text(json.dumps(truth, indent=2), encoding="utf-8")
        for name, path in paths.items():
            Path(scratch, name).replace(path)
    return paths


def make_requests(random: np.random.Generator, shape: Shape) -> pd.DataFrame:
    """Return the rows of rides.csv for a city of any shape, without making the other tables."""
    world = make_world(random, shape)
    return _rounded(_requests(world, rate(random, world, make_trips(random, world))))


def _tables(random: np.random.Generator, shape: Shape) -> dict[str, pd.DataFrame]:
    world = make_world(random, shape)
    trips = rate(random, world, make_trips(random, world))
    requests, pois = _requests(world, trips), make_pois(random)
    timed = {
        "stops": make_stops(random, trips),
        "queries": make_queries(random, world, trips, pois),
        "visits": make_visits(world, trips),
    }
    tables = {name: table.assign(at=at_minute(table["at"].to_numpy())) for name, table in timed.items()}
    profiles = {"driver": (world.drivers, ["car_class", "age"]), "passenger": (world.passengers, ["plan"])}
    for entity, (people, columns) in profiles.items():
        key = f"{entity}_id"
        table = people.assign(as_of=START)[[key, "as_of", *columns]]
        if shape.is_census:
            tables[f"{entity}s"] = with_traits(random, table, _TRAITS)
        else:
            tables[f"{entity}s"] = table[table[key].isin(requests[key])]
    tables |= {"rides": requests, "pois": pois, "weather": world.weather}
    return {name: _rounded(table) for name, table in tables.items()}


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.round({column: 6 for column in table if column.endswith(("lat", "lon"))})


def _requests(world: World, trips: pd.DataFrame) -> pd.DataFrame:
    """Return the trips as a fleet would export them: with ids and timestamps, and without the hidden causes."""
    done = ~trips["cancelled"]
    return pd.DataFrame(
        {
            "ride_id": trips["ride_id"],
            "passenger_id": world.passengers["passenger_id"].to_numpy()[trips["passenger"]],
            "driver_id": world.drivers["driver_id"].to_numpy()[trips["driver"]],
            "requested_at": at_minute(trips["requested"].to_numpy()),
            "start_at": at_minute(trips["start"].to_numpy()),
            "end_at": at_minute(trips["end"].where(done).to_numpy()),
            **trips[["start_lat", "start_lon", "end_lat", "end_lon"]],
            "status": np.where(done, "completed", "cancelled"),
            "rating": trips["rating"],
            "rated_at": at_minute(trips["rated"].to_numpy()),
            "fare": trips["fare"].where(done),
            "discount": trips["discount"].where(done),
            **trips[["surge", "payment", "battery_level"]],
        }
    )

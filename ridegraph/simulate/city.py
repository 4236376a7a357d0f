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

_MARKER = "simulation.json"
_TABLES = ("rides", "stops", "drivers", "passengers", "pois", "queries", "visits", "weather")
_LEAST_RIDES = 50
_TRAITS = 50  # with those that every city has, the paper's 52 attributes of a driver and 51 of a passenger


def simulate_city(
    folder: str | os.PathLike[str], *, rides: int | None = None, seed: int = 0, preset: str | None = None
) -> dict[str, Path]:
    """Write a CSV file for each input table, and return their paths by table. The same seed gives the same files.

    `rides` counts completed rides; rides.csv also has cancelled requests, and a row for each passenger who shared.
    It is 30,000 unless given or set by `preset`: "day" or "week", the shapes of the PHINE paper's data.
    """
    folder, shape = Path(folder), shape_of(preset, rides)
    if shape.rides < _LEAST_RIDES or seed < 0:
        raise InputError(f"Give --rides of {_LEAST_RIDES} or more, and a --seed of 0 or more.")
    paths = {name: folder / f"{name}.csv" for name in _TABLES}
    taken = [path for path in paths.values() if path.exists()] if not (folder / _MARKER).exists() else []
    if taken or folder.is_file():
        raise InputError(f"{taken[0] if taken else folder} exists and was not simulated. Choose another folder.")
    tables = _tables(np.random.default_rng(seed), shape)
    truth = {"simulated": True, "rides": shape.rides, "seed": seed, "effects": EFFECTS, "no_effect": NO_EFFECT}
    if preset:
        truth |= {"preset": preset, "no_effect": (*NO_EFFECT, *tables["drivers"].filter(like="trait_"))}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, table in tables.items():
            table.to_csv(Path(scratch, name), index=False, lineterminator="\n")
        (folder / _MARKER).write_text(json.dumps(truth, indent=2), encoding="utf-8")
        for name, path in paths.items():
            Path(scratch, name).replace(path)
    return paths


def make_requests(random: np.random.Generator, shape: Shape) -> pd.DataFrame:
    """Just the rows of rides.csv, for a city of any shape."""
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
    for entity, people, shown in (
        ("driver", world.drivers, ["car_class", "age"]),
        ("passenger", world.passengers, ["plan"]),
    ):
        key = f"{entity}_id"
        if shape.is_census:
            profiles = with_traits(random, people.assign(as_of=START)[[key, "as_of", *shown]], _TRAITS)
        else:
            profiles = people.loc[people[key].isin(requests[key])].assign(as_of=START)[[key, "as_of", *shown]]
        tables[f"{entity}s"] = profiles
    tables |= {"rides": requests, "pois": pois, "weather": world.weather}
    return {name: _rounded(table) for name, table in tables.items()}


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.round({column: 6 for column in table if column.endswith(("lat", "lon"))})


def _requests(world: World, trips: pd.DataFrame) -> pd.DataFrame:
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

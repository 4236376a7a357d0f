"""How passengers feel about their rides, and whether they say so."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from ridegraph.simulate.world import World

# What one unit of each cause adds to a passenger's satisfaction, beside chance with a standard deviation of 1.
EFFECTS = {
    "passenger_leniency": 0.7,
    "driver_manner": 0.5,
    "log_delay": -1.2,
    "wait_minutes": -0.08,
    "surge": -0.8,
    "shared": -0.4,
    "car_class": 0.2,
    "discounted": 0.2,
}
NO_EFFECT = ("payment", "battery_level", "age", "plan")
_STAR_FROM = [-4.2, -3.7, -3.05, -2.3]  # satisfaction needed for a second, third, fourth and fifth star


def rate(random: Generator, world: World, trips: pd.DataFrame) -> pd.DataFrame:
    """Return the trips with a `rating` and the minute at which it was `rated`, both missing for unrated trips.

    Satisfaction is the sum of the `EFFECTS` times their causes, plus standard normal noise, and is cut into one to five
    stars. Whether a passenger rates depends on their own habit and on the stars.
    """
    passenger, driver = world.passengers.iloc[trips["passenger"]], world.drivers.iloc[trips["driver"]]
    causes = {
        "passenger_leniency": passenger["leniency"],
        "driver_manner": driver["manner"],
        "log_delay": np.log(trips["delay"]),
        "wait_minutes": trips["wait"],
        "surge": trips["surge"] - 1,
        "shared": trips["shared"],
        "car_class": driver["car_class"].map({"economy": 0, "comfort": 1, "premium": 2}),
        "discounted": trips["discount"] > 0,
    }
    satisfaction = sum(EFFECTS[name] * cause.to_numpy(float) for name, cause in causes.items())
    stars = 1 + np.searchsorted(_STAR_FROM, satisfaction + random.normal(size=len(trips)))
    chance_to_rate = passenger["rates"].to_numpy() * np.where(stars <= 3, 1.4, 1.0)  # the unhappy speak up more often
    rated = ~trips["cancelled"] & (random.random(len(trips)) < chance_to_rate)
    return trips.assign(
        rating=pd.Series(stars, dtype="Int64").where(rated),
        rated=(trips["end"] + random.exponential(45, len(trips))).where(rated),
    )

"""Traits of each driver, passenger or spot at the end of the data, to colour and tell apart their embeddings."""

import numpy as np
import pandas as pd

from ml.factors.featuriser import RatingFeaturiser
from ml.factors.ride_factors import join_supplied, person_factors
from ml.history.asof import positions
from ml.history.data import RideData


def traits(
    entity: str, ids: pd.Index, past: RideData, featuriser: RatingFeaturiser, predictions: pd.DataFrame | None
) -> pd.DataFrame:
    """Return the factors and usual behaviour of each driver, passenger or spot, in the order of `ids`.

    People get their factors and their median pickup place and hour. Spots get their place, hour and count of pickups.

    Args:
        entity: "driver", "passenger" or "spot".
        ids: The people to describe, or all the featuriser's spots in their order.
        past: The rides to describe them by.
        featuriser: The model's featuriser, for its spots and priors.
        predictions: A row for each ride of `past`. If given, the mean `predicted_rating` and `unhappy_probability` are
            added.
    """
    rides, places = past.rides, featuriser.places
    minute = rides["start_at"].dt.hour * 60 + rides["start_at"].dt.minute
    if entity == "spot":
        owner = places.locate(rides["start_lat"], rides["start_lon"], minute)
        spots = places.spots
        own = pd.DataFrame({"latitude": spots["lat"], "longitude": spots["lon"], "hour_of_day": spots["minute"] / 60})
        usual = pd.DataFrame({"pickups": np.bincount(owner, minlength=len(ids))})
    else:
        owner = positions(rides[f"{entity}_id"], ids)
        own = person_factors(entity, ids, past, featuriser.priors)
        habits = {"latitude": rides["start_lat"], "longitude": rides["start_lon"], "hour": minute / 60}
        usual = pd.DataFrame(habits).groupby(owner).median().reindex(range(len(ids))).add_prefix("usual_pickup_")
    if predictions is not None:
        usual = usual.join(predictions[["predicted_rating", "unhappy_probability"]].groupby(owner).mean())
    return join_supplied(usual.set_axis(own.index), own)

"""What describes each driver, passenger or spot at the end of the data, to colour and tell apart their embeddings."""

import numpy as np
import pandas as pd

from ml.factors.featuriser import RatingFeaturiser
from ml.factors.ride_factors import joined, person_factors
from ml.history.asof import positions
from ml.history.data import RideData


def traits(
    entity: str, ids: pd.Index, past: RideData, featuriser: RatingFeaturiser, predictions: pd.DataFrame | None
) -> pd.DataFrame:
    """A row for each of `ids`, in order. `predictions` has a row for each of the rides of `past`."""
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
    return joined(usual.set_axis(own.index), own)

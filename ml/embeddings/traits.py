"""Traits of each driver, passenger or spot at the end of the data, by which the map of embeddings is coloured."""

import numpy as np
import pandas as pd

from ml.factors.featuriser import RatingFeaturiser
from ml.factors.ride_factors import join_supplied, person_factors
from ml.history.asof import positions
from ml.history.data import RideData


def traits(
    entity: str, ids: pd.Index, past: RideData, featuriser: RatingFeaturiser, predictions: pd.DataFrame | None
) -> pd.DataFrame:
    """Return each person's factors, or each spot's hour and count of pickups, in the order of `ids`.

    Args:
        entity: "driver", "passenger" or "spot".
        ids: The people to describe, or all the featuriser's spots in their order.
        past: The rides to describe them by.
        featuriser: The model's featuriser, for its spots and priors.
        predictions: A row for each ride of `past`. If given, the mean `predicted_rating` and `unhappy_probability` are
            added.
    """
    rides, places = past.rides, featuriser.places
    if entity == "spot":
        minute = rides["start_at"].dt.hour * 60 + rides["start_at"].dt.minute
        owner = places.locate(rides["start_lat"], rides["start_lon"], minute)
        pickups = np.bincount(owner, minlength=len(ids))
        own = pd.DataFrame({"hour_of_day": places.spots["minute"] / 60, "pickups": pickups})
    else:
        owner = positions(rides[f"{entity}_id"], ids)
        own = person_factors(entity, ids, past, featuriser.priors)
    if predictions is None:
        return own
    means = predictions[["predicted_rating", "unhappy_probability"]].groupby(owner).mean()
    return join_supplied(means.reindex(range(len(ids))).set_axis(own.index), own)

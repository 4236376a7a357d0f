"""Scoring one query at a time, on top of a stored timeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ml.intent.features.events import EVER, Moments, PassengerEvents
from ml.intent.features.timeline import QUERY_PLACES, query_events
from ml.intent.model import IntentModel
from ml.intent.timeline_file import TimelineFile


class LiveScorer:
    """Scores map queries as they arrive. It remembers them in memory, and leaves the stored timeline as it is."""

    def __init__(self, model: IntentModel, timeline: TimelineFile) -> None:
        self._model, self._timeline = model, timeline
        self._queries: dict[str, PassengerEvents] = {}  # stored and live, of each passenger who has been heard from

    def after(self, query: Mapping[str, Any]) -> float:
        """Remember a query, and return its passenger's intent at the next whole second.

        Args:
            query: Its `passenger_id`, its `at` as a timestamp, its `category`, and the fields in `QUERY_PLACES`.
        """
        passenger, vocabulary = query["passenger_id"], self._model.vocabulary
        own, who = self._timeline.of_passenger(passenger), np.array([0])
        event = query_events(
            who,
            np.array([query["at"].value // 10**9]),
            np.array([vocabulary.query_token(query["category"])]),
            np.array([[query[name] for name in QUERY_PLACES]], dtype=float),
        )
        known = self._queries.get(passenger) or own.queries
        if vocabulary.searches:
            known = self._queries[passenger] = known.followed_by(event).distinct()
        moment = Moments(who, event.key % EVER + 1)
        return float(self._model.score(replace(own, queries=known), moment)[0])

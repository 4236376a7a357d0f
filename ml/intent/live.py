"""Scoring one query at a time, on top of a stored timeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ml.intent.features.events import EVER, Moments, PassengerEvents
from ml.intent.features.timeline import QUERY_PLACES, PassengerTimeline, query_events
from ml.intent.model import IntentModel


class LiveScorer:
    """Scores map queries as they arrive. It remembers them in memory, and leaves the stored timeline as it is."""

    def __init__(self, model: IntentModel, timeline: PassengerTimeline) -> None:
        self._model, self._timeline = model, timeline
        self._queries: dict[str, PassengerEvents] = {}  # stored and live, of each passenger who has been heard from

    def after(self, query: Mapping[str, Any]) -> float:
        """Remember a query, and return its passenger's intent at the next whole second.

        Args:
            query: Its `passenger_id`, its `at` as a timestamp, its `category`, and the fields in `QUERY_PLACES`.
        """
        passenger, ids, vocabulary = query["passenger_id"], self._timeline.passengers, self._model.vocabulary
        who = ids.get_loc(passenger) if passenger in ids else len(ids)  # a number that has no stored events
        event = query_events(
            np.array([who]),
            np.array([query["at"].value // 10**9]),
            np.array([vocabulary.query_token(query["category"])]),
            np.array([[query[name] for name in QUERY_PLACES]], dtype=float),
        )
        known = self._queries.get(passenger) or self._timeline.queries.of_passenger(who)
        if vocabulary.searches:
            known = self._queries[passenger] = PassengerEvents.stacked([known, event], [0, 0]).distinct()
        moment = Moments(np.array([who]), event.key % EVER + 1)
        return float(self._model.score(replace(self._timeline, queries=known), moment)[0])

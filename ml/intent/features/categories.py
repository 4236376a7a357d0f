"""From a raw map query to a category, through the table of points of interest (equation 8)."""

from typing import Any

import pandas as pd

_EXAMPLES = 20


class Categories:
    def __init__(self, pois: pd.DataFrame) -> None:
        self._by_id = dict(zip(pois["poi_id"], pois["category"], strict=True))
        named = pois.dropna(subset="name")
        # A name that several places share takes their commonest category, and a search for "hotel" is for a Hotel.
        usual = named.assign(name=named["name"].map(_plain)).groupby(["name", "category"]).size()
        kinds = {_plain(category): category for category in pois["category"].unique()}
        self._by_text = kinds | dict(usual.sort_values(kind="stable").index)

    def of(self, category: str | None, poi_id: str | None, text: str | None) -> str | None:
        """The query's own category, else that of its point of interest, else that of the place that its text names."""
        return category or self._by_id.get(poi_id) or self._by_text.get(_plain(text or ""))

    def of_all(self, queries: pd.DataFrame) -> pd.Series:
        """The same for a table, looking up each distinct id and text once."""
        found = queries["category"]
        for column, look_up in (
            ("poi_id", lambda value: self.of(None, value, None)),
            ("text", lambda value: self.of(None, None, value)),
        ):
            codes, values = queries[column].where(found.isna()).factorize()
            answers = pd.array([*map(look_up, values), None], dtype="str")  # a missing value has code -1
            found = found.fillna(pd.Series(answers[codes], index=found.index))
        return found


def mapping_report(queries: pd.DataFrame) -> dict[str, Any]:
    """How many queries found no category, and the commonest of them."""
    unmapped = queries[queries["category"].isna()]
    counts = unmapped["text"].fillna(unmapped["poi_id"]).value_counts()
    return {
        "queries": len(queries),
        "unmapped": len(unmapped),
        "commonest": [{"query": query, "count": int(count)} for query, count in counts.head(_EXAMPLES).items()],
    }


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())

"""From a raw map query to a category, through the table of points of interest (equation 8)."""

from typing import Any

import pandas as pd

_EXAMPLES = 20


class QueryCategoriser:
    """Maps a raw query to a category, such as Hotel: q_c = P(q_r) (equation 8).

    Args:
        pois: The points of interest, with `poi_id`, `name` and `category`.
    """

    def __init__(self, pois: pd.DataFrame) -> None:
        self._by_id = dict(zip(pois["poi_id"], pois["category"], strict=True))
        named = pois.dropna(subset="name")
        # A name that several places share takes their commonest category, and a search for "hotel" is for a Hotel.
        counts = named.assign(name=named["name"].map(_normalise)).groupby(["name", "category"]).size()
        by_own_name = {_normalise(category): category for category in pois["category"].unique()}
        self._by_text = by_own_name | dict(counts.sort_values(kind="stable").index)

    def of(self, category: str | None, poi_id: str | None, text: str | None) -> str | None:
        """Return the query's own category, else its point of interest's, else that of the place that its text names.

        Text must equal a name or a category, but for case and spacing. The result is None if nothing matches.
        """
        return category or self._by_id.get(poi_id) or self._of_text(text or "")

    def of_all(self, queries: pd.DataFrame) -> pd.Series:
        """Return the category of each query in a table, as `of` does, but looking up each distinct id and text once."""
        found = queries["category"]
        for column, look_up in (("poi_id", self._by_id.get), ("text", self._of_text)):
            codes, values = queries[column].where(found.isna()).factorize()
            answers = pd.array([*map(look_up, values), None], dtype="str")  # a missing value has code -1
            found = found.fillna(pd.Series(answers[codes], index=found.index))
        return found

    def _of_text(self, text: str) -> str | None:
        return self._by_text.get(_normalise(text))


def mapping_report(queries: pd.DataFrame) -> dict[str, Any]:
    """Return the number of `queries`, how many are `unmapped` to any category, and the `commonest` of those."""
    unmapped = queries[queries["category"].isna()]
    counts = unmapped["text"].fillna(unmapped["poi_id"]).value_counts()
    return {
        "queries": len(queries),
        "unmapped": len(unmapped),
        "commonest": [{"query": query, "count": int(count)} for query, count in counts.head(_EXAMPLES).items()],
    }


def _normalise(text: str) -> str:
    return " ".join(text.casefold().split())

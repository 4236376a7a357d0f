"""Marking each factor as one that an operator can change, as context or as history, and ordering a ranking by that."""

import re
from collections.abc import Mapping

import pandas as pd

from ml.factors.ride_factors import HISTORY, Factor

KINDS = ("changeable", "context", "history")
_CIRCUMSTANCES = (  # words in the name of a ride's column that is beyond an operator's reach
    "weather|temp|temperature|rain|snow|wind|humidity|traffic|holiday|season|event|weekday|weekend|day|hour|month|year"
    "|date|zone|area|district|city|region|airport|distance|km|miles|source|device|platform|os|phone|battery|purpose"
    "|age|gender|sex"
)
_EQUIPMENT = "car|vehicle|class|fleet|tier|training|trained|shift"  # of a driver's, those that are within it


def kind_of(factor: Factor) -> str:
    """Guess which of the `KINDS` a factor is, from whose it is and its name. A person's age or gender is context."""
    entity, name = factor
    if re.fullmatch(HISTORY, name):
        return "history"
    words = re.split(r"[\W_]+", name.lower())
    if entity == "ride" or (entity == "driver" and any(re.fullmatch(_EQUIPMENT, word) for word in words)):
        is_given = entity == "ride" and any(re.fullmatch(_CIRCUMSTANCES, word) for word in words)
        return "context" if is_given else "changeable"
    return "context"


def in_order(ranking: pd.DataFrame, kinds: Mapping[str, str]) -> pd.DataFrame:
    """Return a ranking with what can be changed first, then context, then history, and noise last within each.

    Args:
        ranking: From `rank_factors`. One that an earlier release stored has no kinds, and is returned as it is.
        kinds: The user's own choices, by the name of any factor in a group.
    """
    if "kind" not in ranking:
        return ranking
    chosen = ranking["members"].str.split(", ").explode().map(kinds).groupby(level=0).first()
    ranking = ranking.assign(kind=chosen.astype("str").fillna(ranking["kind"]))
    keys = ranking.assign(kind=ranking["kind"].map(KINDS.index), stars=-ranking["stars"])
    return ranking.loc[keys.sort_values(["kind", "noise", "stars"], kind="stable").index].reset_index(drop=True)

"""What a request's status says about whether a ride took place.

A status is stored as written. Where the user has settled its meaning, "cancelled: " or "completed: " is put before it,
so that `is_cancelled` needs nothing but the stored text.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.schema.rules import ColumnRules
from ridegraph.ingest.schema.sheet import arrow, by_value

_CANCELLED = r"cancel|no.?show|no.?driver|not.?found|abort|expire|reject|declin|fail|unfulfil|timed?.?out"
_NOT_CANCELLED = r"complet|finish|done|drop|not.?cancel"  # at the start, as in "completed, payment failed"
_ABOUT_PAYMENT = r"pay|card|charge|billing"  # which can fail before a ride or after it
_ENDED_WELL = (
    r"(?:completed?|finished|done)(?:[^\pL].*)?|complet[ao](?:d[ao])?|finish|drop(?:ped)?.?off|ended|closed|ok"
    r"|success(?:ful)?|succeeded|successfully.completed|paid|delivered|fulfilled|finaliz(?:ed|ad[ao])|(?:订单)?已?完成"
    r"|not.?cancell?ed"
)
_UNDER_WAY = (
    r"in.?progress|on.?going|on.?trip|in.?trip|in.?transit|under.?way|started|picked.?up|(?:passenger.)?on.?board"
)
_TOOK_PLACE = rf"(?:(?:ride|trip|order|booking|journey).?)?(?:{_ENDED_WELL}|{_UNDER_WAY})"
_MARK = r"^(?:cancelled|completed): "
_YES = {"1", "true", "t", "yes", "y", "si", "sí", "sim", "oui", "ja", "是"}
_NO = {"0", "false", "f", "no", "n", "não", "nao", "non", "nein", "否"}


def with_statuses(rules: ColumnRules, *, cancelled: Sequence[str], completed: Sequence[str]) -> ColumnRules:
    """Return the rules with the statuses given to --cancelled and --completed. The latest choice for a status holds.

    Raises:
        InputError: A status is given to both.
    """
    no_ride, ride = (set(_comparable(pd.Series(list(given), dtype="str"))) for given in (cancelled, completed))
    if both := no_ride & ride:
        raise InputError(f"The status {min(both)!r} is given to both --cancelled and --completed. Give it to one.")
    settled = {"cancelled": {*rules.cancelled} - ride | no_ride, "completed": {*rules.completed} - no_ride | ride}
    return rules.model_copy(update={meaning: sorted(statuses) for meaning, statuses in settled.items()})


def is_cancelled(requests: pd.DataFrame) -> pd.Series:
    """Say for each stored request whether its status means that no ride took place."""
    codes, statuses = requests["status"].factorize()
    says_so = _looks_cancelled(pd.Series(statuses, dtype="str"))
    return pd.Series(np.append(says_so, False)[codes], index=requests.index, name="status")  # no status has code -1


def marked_statuses(statuses: pd.Series, rules: ColumnRules) -> pd.Series:
    """Return the statuses as they are stored, marked with the meaning that the user has given them.

    "completed: " is put only before wording that looks cancelled. Statuses that were stored earlier can be passed too,
    and then follow the user's latest choice.
    """

    def mark(values: pd.Series) -> pd.Series:
        values = _normalised(values)
        bare = values.str.replace(_MARK, "", regex=True)
        values = values.mask(_comparable(bare).isin([*rules.cancelled, *rules.completed]), bare)
        no_ride, ride = _settled(values, rules)
        misleading = ride & _looks_cancelled(values)
        return values.mask(no_ride, "cancelled: " + values).mask(misleading, "completed: " + values)

    return by_value(statuses, mark if rules.cancelled or rules.completed else _normalised)


def unknown_statuses(statuses: pd.Series, rules: ColumnRules) -> list[str]:
    """List the statuses, read or stored, whose meaning neither their wording nor the user has settled."""
    values = _normalised(pd.Series(statuses.dropna().unique(), dtype="str"))
    values = values[~values.str.match(_MARK)]
    words = _comparable(values)
    says_cancelled = words.str.contains("cancel|no.?show") & ~words.str.match("not.?cancel")
    took_place = words.str.fullmatch(_TOOK_PLACE) & ~says_cancelled & ~_looks_cancelled(words)
    did_not = _looks_cancelled(words) & (says_cancelled | ~words.str.contains(_ABOUT_PAYMENT))
    no_ride, ride = _settled(values, rules)
    return values[~(took_place | did_not | no_ride | ride | words.duplicated())].tolist()


def _settled(values: pd.Series, rules: ColumnRules) -> tuple[pd.Series, pd.Series]:
    """Find the values that the user called cancelled, and completed. In a yes-or-no column, one settles the other."""
    words, cancelled, completed = _comparable(values), set(rules.cancelled), set(rules.completed)
    no_ride, ride = words.isin(cancelled), words.isin(completed)
    if words.dropna().isin(_YES | _NO).all():
        is_open = ~no_ride & ~ride
        for answer, opposite in ((_YES, _NO), (_NO, _YES)):
            if answer & cancelled or (opposite & completed and not answer & completed):
                no_ride |= is_open & words.isin(answer)
            elif answer & completed or opposite & cancelled:
                ride |= is_open & words.isin(answer)
    return no_ride, ride


def _looks_cancelled(values: pd.Series) -> pd.Series:
    return values.str.contains(_CANCELLED, case=False) & ~values.str.match(_NOT_CANCELLED, case=False)


def _normalised(values: pd.Series) -> pd.Series:
    return pd.Series(pc.utf8_normalize(arrow(values), "NFKC"), values.index, "str")


def _comparable(values: pd.Series) -> pd.Series:
    """Return statuses in the form that the rules keep: trimmed, in lower case, and with 1.0 as 1."""
    return without_float_tail(_normalised(values).str.strip().str.lower())

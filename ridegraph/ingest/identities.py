"""Ids: what a spreadsheet does to them, and ids that do not identify."""

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.numbers import without_float_tail
from ridegraph.ingest.sheet import among, count
from ridegraph.ingest.typed import Typed

_ROUNDED = r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+|[0-9]{16,}\.0"  # a spreadsheet keeps 15 digits
_NOBODY = r"(?i)[\p{Pd}?.]+|unknown|undefined|unassigned|anonymous|null|none|n/a|#[a-z/0]+[!?]"
_STAND_INS = ("0", "-1")
_ONE_RIDE = pd.Timedelta(hours=12)


def read_ids(typed: Typed, name: str) -> None:
    text = typed.text(name)
    if (rounded := text.str.fullmatch(_ROUNDED)).any():
        raise InputError(
            f"{typed.where(name, rounded)}: the id {text[rounded].iloc[0]!r} was rounded like a number, so different "
            "ids may now look alike. Export the column as text."
        )
    ids = without_float_tail(text.mask(text.str.fullmatch(_NOBODY)))
    typed.put(name, ids, "stands for an unknown id")
    if (stand_in := ids.isin(_STAND_INS)).sum() >= 10:
        counts = ids.value_counts()
        if len(counts) > 1 and counts.index[0] in _STAND_INS and counts.iloc[0] > 5 * counts.iloc[1]:
            what = f"took {counts.index[0]!r} as one id in {{row}}; if it stands for nobody, empty those cells"
            typed.remark(name, stand_in & (ids == counts.index[0]), what)


def lost_zeros(name: str, ids: pd.Series, stored: pd.Series) -> list[str]:
    """A warning about new ids that differ from known ones only in leading zeros, which a spreadsheet drops."""
    if stored.empty:
        return []
    new, known = (pd.Series(values.dropna().unique(), dtype="str") for values in (ids, stored))
    new = new[new.str.isdecimal()]
    if new.empty or not (new.str.startswith("0").any() or known.str.startswith("0").any()):
        return []
    new, known = new[~among(new, known)], known[known.str.isdecimal()]
    twins = new[among(new.str.lstrip("0"), known.str.lstrip("0"))]
    if twins.empty:
        return []
    twin = known[known.str.lstrip("0") == twins.iloc[0].lstrip("0")].iloc[0]
    return [
        f"{count(len(twins), 'new value')} of {name} differ from earlier ones only in leading zeros, such as "
        f"{twins.iloc[0]!r} and {twin!r}, and were taken as different. If a spreadsheet dropped the zeros, undo the "
        "load and export the column as text."
    ]


def reused_ride_ids(stored: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """The rows whose ride_id already belongs to other people's ride on another day, as a row number's would."""
    columns = ["start_at", "passenger_id", "driver_id"]
    codes, _ = pd.concat([stored["ride_id"], rows["ride_id"]]).factorize(use_na_sentinel=False)
    first_use = np.unique(codes, return_index=True)[1][codes[len(stored) :]]
    reused = first_use < len(stored) + np.arange(len(rows))
    if reused.any():
        again = rows.loc[reused, columns]
        first = pd.concat([stored[columns], rows[columns]]).iloc[first_use[reused]].set_axis(again.index)
        differs = (first != again) & first.notna() & again.notna()
        is_other = differs["passenger_id"] | (differs["driver_id"] & again["passenger_id"].isna())
        reused[np.flatnonzero(reused)] = is_other & ((first["start_at"] - again["start_at"]).abs() >= _ONE_RIDE)
    return pd.Series(reused, index=rows.index)

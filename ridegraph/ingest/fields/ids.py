"""Reading ids, and catching those that a spreadsheet has damaged or that do not identify one thing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.sheet import among, count
from ridegraph.ingest.schema.tables import StoredColumns

_ROUNDED = r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+|[0-9]{16,}\.0"  # a spreadsheet keeps 15 digits
_NOBODY = r"(?i)[\p{Pd}?.]+|unknown|undefined|unassigned|anonymous|null|none|n/a|#[a-z/0]+[!?]"
_STAND_INS = ("0", "-1")
_ANOTHER_DAY, _ANOTHER_PICKUP = pd.Timedelta(hours=12), pd.Timedelta(hours=1)


def read_ids(typed: TypedSheet, name: str) -> None:
    """Store the id field `name`, leaving out words such as "unknown". Warn if 0 or -1 seems to stand for nobody.

    Raises:
        InputError: A spreadsheet has rounded an id, as in 1.23E+17.
    """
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


def check_leading_zeros(files: Sequence[TypedSheet], name: str, stored: StoredColumns) -> None:
    """Refuse a file whose ids are earlier ones but for their leading zeros, which a spreadsheet drops.

    A column that has both '007' and '7' in one file is text, and they are different.

    Args:
        files: The files of one load. Each is compared with the stored ids and with the files before it.
        name: The id field.
        stored: The table before the load.

    Raises:
        InputError: One person or thing would be stored under two ids.
    """
    columns = [(typed, typed.rows[name]) for typed in files if name in typed.layout.fields]
    if not any(ids.str.isdecimal().any() for _, ids in columns):
        return
    stored_ids = stored[name]
    if not any(ids.str.startswith("0").any() for ids in (stored_ids, *(ids for _, ids in columns))):
        return
    known = _numerals(stored_ids)
    for typed, ids in columns:
        own = _numerals(ids)
        new = own[~among(own, known)]
        twins = new[among(new.str.lstrip("0"), known.str.lstrip("0"))]
        if len(twins) and _is_padded(own) != _is_padded(known):
            twin = known[known.str.lstrip("0") == twins.iloc[0].lstrip("0")].iloc[0]
            remedy = (
                "Export the column as text, without opening the file in a spreadsheet."
                if _is_padded(known)
                else "Undo the load that brought the ids without zeros, and export that file again as text."
            )
            raise InputError(
                f"{typed.where(name, ids == twins.iloc[0])}: the id {twins.iloc[0]!r} is the earlier {twin!r} but for "
                f"leading zeros ({count(len(twins), 'such id')} in all), so one {name.removesuffix('_id')} would be "
                f"stored as two. {remedy}"
            )
        known = pd.concat([known, new])


def reused_ride_ids(stored: pd.DataFrame, rows: pd.DataFrame, file_starts: np.ndarray) -> pd.Series:
    """Say for each new row whether its ride_id already belongs to another trip, as a row number's would.

    That is a trip 12 hours or more away with another passenger, or with another driver and either another pickup or no
    passenger. Within one file, it is also a trip between other places an hour or more apart, unless the passenger
    differs, as in a shared ride.

    Args:
        stored: The stored rides.
        rows: The new rows of all the files, one file after another.
        file_starts: For each of `rows`, the position among them at which its file begins.
    """
    columns = ["start_at", "passenger_id", "driver_id", "start_lat", "end_lat"]
    codes, _ = pd.concat([stored["ride_id"], rows["ride_id"]]).factorize(use_na_sentinel=False)
    first_use = np.unique(codes, return_index=True)[1][codes[len(stored) :]]
    reused = first_use < len(stored) + np.arange(len(rows))
    if reused.any():
        again = rows.loc[reused, columns]
        first = pd.concat([stored[columns], rows[columns]]).iloc[first_use[reused]].set_axis(again.index)
        differs = (first != again) & first.notna() & again.notna()
        apart = (first["start_at"] - again["start_at"]).abs()
        other_driver = differs["driver_id"] & (again["passenger_id"].isna() | differs["start_lat"])
        on_another_day = (differs["passenger_id"] | other_driver) & (apart >= _ANOTHER_DAY)
        in_one_file = (first_use >= len(stored) + file_starts)[reused]
        other_way = differs["start_lat"] & differs["end_lat"] & ~differs["passenger_id"]  # so not a shared ride
        reused[np.flatnonzero(reused)] = on_another_day | (in_one_file & other_way & (apart >= _ANOTHER_PICKUP))
    return pd.Series(reused, index=rows.index)


def _numerals(ids: pd.Series) -> pd.Series:
    """Return the distinct ids that consist of digits alone."""
    distinct = pd.Series(ids.dropna().unique(), dtype="str")
    return distinct[distinct.str.isdecimal()]


def _is_padded(numerals: pd.Series) -> bool:
    return bool(numerals.str.match("0.").any())

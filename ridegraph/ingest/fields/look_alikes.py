"""Warning of extra columns that look like a field of rides for which no column was found."""

import re

import pandas as pd

from ridegraph.ingest.fields.places.points import holds_points
from ridegraph.ingest.fields.statuses import unknown_statuses
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import ColumnRules, plain_name
from ridegraph.ingest.schema.sheet import as_text

_SAMPLE = 2000  # rows
_AN_ID = re.compile(r"(^|_)(id|uuid|number|no|nr|ref)$|^id_|编号$")
_ID_OF_SOMETHING_ELSE = re.compile(
    r"area|city|zone|region|location|type|model|package|product|vendor|company|fleet|code|rate|payment|promo|vehicle|car"
)
_BEFORE_THE_RIDE = re.compile(r"^(request(ed)?|pickup|start|origin|from)_(?!id|status|state)")
_A_STATUS = re.compile(r"status|outcome|result|cancel|statut|situa|状态|(^|_)(state|estado|etat|état)(_|$)")
_STATUS_OF_SOMETHING_ELSE = re.compile(r"pay|marital|member|account|^(driver|passenger|pickup|dropoff)_|fee|reason")


def note_look_alikes(typed: TypedSheet) -> None:
    """Name each field that was not found beside the columns that look like it, with the flag that would map them."""
    fields = typed.layout.fields
    if "start_at" not in fields:  # a file of updates has few fields on purpose
        return
    found = {*fields, *(("end_lat", "end_lon") if "path" in fields else ())}
    alike: dict[str, list[str]] = {}
    for name in typed.layout.extras:
        header = typed.header(name)
        if plain_name(header) not in typed.rules.factors:
            for field in (field for field in _fields_resembled(typed, name) if field not in found):
                alike.setdefault(field, []).append(header)
    for field, headers in alike.items():
        column = plain_name(headers[0])
        typed.notes.append(
            f"no column was found for {field}, but {' or '.join(map(repr, headers[:4]))} looks like one, and was read "
            f"as an extra factor. If it is the {field}, load the file again with --map {field}={column}; if not, "
            f"--factor {column} ends this warning."
        )


def _fields_resembled(typed: TypedSheet, name: str) -> list[str]:
    """Return the fields that an extra column could be, judging by its header and a sample of its cells."""
    column, rows = plain_name(typed.header(name)), slice(None, None, len(typed.rows) // _SAMPLE + 1)
    text, rides = as_text(typed.cells(name).iloc[rows].dropna()), typed.rows.iloc[rows]
    if name in typed.times:
        minutes = (typed.times[name][0].iloc[rows] - rides["start_at"]) / pd.Timedelta(minutes=1)
        usual_minutes = {"end_at": (1, 180), "requested_at": (-180, 0)}
        return [field for field, (low, high) in usual_minutes.items() if low < minutes.median() < high]
    if _BEFORE_THE_RIDE.search(column):
        return []
    numbers = typed.numbers[name].iloc[rows]
    if (numbers % 1 > 0).any():
        distances = {axis: (numbers - rides[f"start_{axis}"]).abs().median() for axis in ("lat", "lon")}
        return [f"end_{axis}" for axis, degrees in distances.items() if 0 < degrees < 0.3]
    if _AN_ID.search(column) and not _ID_OF_SOMETHING_ELSE.search(column):
        return ["ride_id"] if text.is_unique else ["driver_id", "passenger_id"]
    if "status" not in typed.layout.fields and _looks_like_status(column, text):
        return ["status"]
    return ["end_lat"] if not numbers.count() and holds_points(text) else []


def _looks_like_status(column: str, text: pd.Series) -> bool:
    """Say whether a column has few values, and either a status's header or at least half known statuses."""
    if _STATUS_OF_SOMETHING_ELSE.search(column) or not 0 < text.nunique() <= 30:
        return False
    return bool(_A_STATUS.search(column)) or 2 * len(unknown_statuses(text, ColumnRules())) <= text.nunique()

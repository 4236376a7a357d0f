"""The rows in a file of rides that were only requests: checking that their status is known, and giving them a start."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.places.points import parse_degrees
from ridegraph.ingest.fields.statuses import is_cancelled, unknown_statuses
from ridegraph.ingest.fields.times.time_fields import PLACEHOLDER
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import letters
from ridegraph.ingest.schema.sheet import is_typed

_STATUSES_SHOWN = 50
_REQUESTED_FROM = {"lat": "request(ed)?lat(itude)?", "lon": "request(ed)?(lon|lng|long|longitude)"}


def check_statuses(files: Sequence[TypedSheet], *, will_be_stored: bool) -> None:
    """Raise an `InputError` for statuses of unknown meaning, naming those of all the files at once.

    Unless the rows `will_be_stored`, there is only a warning: rides that are only to be scored may not have begun, and
    a score holds for a ride if it takes place.
    """
    files = [typed for typed in files if "status" in typed.layout.fields]
    unknown = [(typed, found) for typed in files if (found := unknown_statuses(typed.text("status"), typed.rules))]
    if not unknown:
        return
    statuses = list({status.lower(): status for _, found in reversed(unknown) for status in found}.values())
    listed = ", ".join(repr(status[:60]) for status in sorted(statuses)[:_STATUSES_SHOWN])
    if len(statuses) > _STATUSES_SHOWN:
        listed += f" and {len(statuses) - _STATUSES_SHOWN:,} more"
    typed, (first, *_) = unknown[0]
    if not will_be_stored:
        typed.notes.append(f"the requests with the status {listed} were scored as if their rides take place.")
        return
    where = typed.where("status", typed.text("status").str.normalize("NFKC") == first)
    raise InputError(
        f"{where}: cannot tell whether a ride took place when the status is {listed}. Give each status to "
        f"--completed if one did, or to --cancelled if none did or none has begun yet, as in --cancelled "
        f"{shlex.quote(first[:60])}. The workspace remembers the answers."
    )


def start_at_request(typed: TypedSheet) -> None:
    """Give a request that never had a pickup the time and place at which it was made, as its start.

    Such a request is cancelled, or has no driver, status or end. Its start time may be empty, a dash or a placeholder
    such as 1970-01-01. Any other that is unreadable is replaced too, but the warnings count it.
    """
    rows, fields = typed.rows, typed.layout.fields
    if "start_at" not in fields:  # such rows update stored ones, whose starts stand
        return
    unserved = is_cancelled(rows)
    if "driver_id" in fields:
        unserved |= rows["driver_id"].isna() & rows["status"].isna() & rows["end_at"].isna()
    clock = typed.sheet.cells[typed.layout.spread.get("start_at", [fields["start_at"]])[-1]]
    is_blank = clock.isna() | (not is_typed(clock) and clock.str.fullmatch(r"\p{Pd}+"))
    _fill(typed, "start_at", rows["requested_at"], unserved, is_blank)
    request_columns = {
        axis: name
        for axis, spelling in _REQUESTED_FROM.items()
        for name in typed.layout.extras
        if re.fullmatch(spelling, letters(typed.header(name)))
    }
    if len(request_columns) == 2 and "start_lat" in fields:
        lat, lon = (parse_degrees(typed.cells(name), axis) for axis, name in request_columns.items())
        usable = unserved & rows["start_lat"].isna() & (lat.abs() <= 90) & (lon.abs() <= 180) & (lat * lon != 0)
        _fill(typed, "start_lat", lat, usable)
        _fill(typed, "start_lon", lon, usable)


def _fill(typed: TypedSheet, name: str, values: pd.Series, rows: pd.Series, blank: pd.Series | bool = True) -> None:
    """Fill some rows' missing values. A cell that is a placeholder, or counts as `blank`, is then no fault."""
    if (filled := rows & typed.rows[name].isna() & values.notna()).any():
        typed.rows[name] = typed.rows[name].mask(filled, values)
        for i, fault in enumerate(typed.faults):
            if fault.name == name:
                excused = filled if fault.problem == PLACEHOLDER else filled & blank
                typed.faults[i] = replace(fault, rows=fault.rows.difference(filled.index[excused]))

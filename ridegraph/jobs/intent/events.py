"""Reading one map query as `load --table queries` would read a row, but fast enough for a live stream."""

import codecs
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.fields.times.assembly import assemble_times
from ridegraph.ingest.fields.times.spellings import split_times
from ridegraph.ingest.readers.decoding import check_encoding
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.sheet import BLANKS, Sheet
from ridegraph.ingest.schema.tables import TABLES

_QUERIES = TABLES["queries"]
_ISO = re.compile(r"(199\d|2[01]\d\d)-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(r"([12][0-9]{9})([0-9]{3})?(\.[0-9]+)?")


def whole_lines(events: Iterable[Any]) -> Iterator[Any]:
    """Yield the events as they come, unless they are the bytes of a UTF-16 file, whose lines must be split anew."""
    rest = iter(events)
    for first in rest:
        if not (isinstance(first, bytes) and first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))):
            yield first
            yield from rest
            return
        unfinished = ""
        for text in codecs.iterdecode(chain([first], rest), "utf-16", errors="replace"):
            *lines, unfinished = (unfinished + text).split("\n")
            yield from lines
        yield unfinished


class EventReader:
    """Turns events, given as JSON lines or mappings, into rows of the queries table.

    Args:
        rules: The workspace's time zones and remembered column names.
        encoding: The encoding of any line of bytes that is not UTF-8.

    Attributes:
        zoned: Whether the workspace has a time zone. Without one, times are read as the clock shows them.
    """

    def __init__(self, rules: ReadingRules, encoding: str | None = None) -> None:
        self._encodings = ["utf-8-sig", *([check_encoding(encoding)] if encoding else [])]
        self._rules, self.zoned = rules, rules.timezone is not None
        self._fields = lru_cache(maxsize=256)(self._find_fields)

    def read(self, event: str | bytes | Mapping[str, Any]) -> dict[str, Any]:
        """Return every field of the queries table for one event, with None where it has no value.

        Raises:
            InputError: The event is of no use. The message is a clause, to follow "Skipped line 3: ".
        """
        given = event if isinstance(event, Mapping) else _parse_json(self._decode(event))
        fields = self._fields(tuple(given))
        cells = dict.fromkeys(_QUERIES.fields)
        cells |= {name: _read_text(fields[name], given[fields[name]]) for name in cells if name in fields}
        for group in _QUERIES.required:
            if not any(cells[name] for name in group):
                raise InputError(f"it has no value for {' or '.join(map(repr, group))}. Add one.")
        row: dict[str, Any] = cells | {"at": self._read_time(str(cells["at"]))}
        for name in ("passenger_id", "poi_id"):
            row[name] = row[name] and re.sub(r"^(-?[0-9]+)\.0$", r"\1", row[name])
        for lat, lon in (("lat", "lon"), ("dest_lat", "dest_lon")):
            row[lat], row[lon] = _read_point(cells[lat], cells[lon])
        return row

    def _decode(self, line: str | bytes) -> str:
        if isinstance(line, str):
            return line
        for encoding in self._encodings:
            with suppress(UnicodeError):
                return line.decode(encoding)
        raise InputError("it is not UTF-8. Name its encoding with --encoding, such as cp1252.")

    def _find_fields(self, keys: tuple[str, ...]) -> dict[str, str]:
        """Return the event's key for each field, by the spellings and remembered mappings that `load` goes by."""
        sheet = Sheet(Path("its keys"), list(map(str, keys)), pd.DataFrame(columns=range(len(keys))))
        layout = find_layout(sheet, _QUERIES, self._rules.columns("queries"), needs_rating=False)
        return {name: keys[position] for name, position in layout.fields.items()}

    def _read_time(self, text: str) -> pd.Timestamp:
        """Read ISO and epoch times directly, and leave only the rest to `load`'s reader, which is slow on one cell."""
        rules = self._rules
        with suppress(ValueError):
            if epoch := _EPOCH.fullmatch(text):
                return pd.Timestamp(int(epoch[1]), unit="s", tz=rules.zone)
            if _ISO.fullmatch(text):
                time = pd.Timestamp(datetime.fromisoformat(text))
                if time.tz is None or rules.timezone is None:
                    zone = rules.source_timezone or rules.zone
                    time = time.tz_localize(None).tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
                return time.tz_convert(rules.zone)
        parts = split_times(pd.Series([text], dtype="str"))
        time = assemble_times(parts, rules, day_is_enough=False).iloc[0]
        if pd.isna(time) or (rules.date_order is None and parts["first"].count()):
            raise InputError(f"its at, {text[:40]!r}, is not a time. Write it like 2024-05-31T18:05:00.")
        return time


def _parse_json(line: str) -> dict[str, Any]:
    try:
        event = json.loads(line, parse_int=str, parse_float=str)  # as text, so that a long id keeps its digits
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise InputError('it is not a JSON object. Write each event on one line, as {"passenger_id": ..., "at": ...}.')
    return event


def _read_text(key: str, value: Any) -> str | None:
    if isinstance(value, list | dict | bool):
        raise InputError(f"its {key!r} is neither text nor a number. Give it one value.")
    text = "" if pd.isna(value) else str(value).strip().encode(errors="replace").decode()
    return None if text in BLANKS else unicodedata.normalize("NFC", text)


def _read_point(lat: str | None, lon: str | None) -> tuple[float, float] | tuple[None, None]:
    """Return a latitude and longitude, or two Nones: as in a load, a bad place is left out and its query is kept."""
    with suppress(ValueError):
        north, east = (float((value or "").replace(",", ".")) for value in (lat, lon))
        if abs(north) <= 90 and abs(east) <= 180 and (north or east):
            return north, east
    return None, None

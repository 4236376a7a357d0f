"""A timeline in one file, from which a passenger's events are read when they are needed.

The file holds the events of each source as packed rows, a share of the passengers after another. Then comes an index,
as an Arrow table that says where each passenger's rows lie, and last the position of that index. Only the index is
kept in memory, and writing needs room for only one share.
"""

import json
import os
from bisect import bisect_left
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ml.intent.features.events import EVER, Array, PassengerEvents
from ml.intent.features.timeline import PassengerTimeline

_PERSONAL = ("requests", "outcomes", "queries", "profiles", "visits")
_KEY = ""  # the field of `PassengerEvents.key`, which no column of values is named
_TAIL = 8  # bytes


def write_timeline(file: IO[bytes], shares: Iterable[PassengerTimeline], facts: dict[str, Any]) -> None:
    """Write the timelines of different passengers, given in the order of their ids, as one.

    Args:
        file: An empty file.
        shares: At least one timeline. The first one's weather serves them all.
        facts: Anything in JSON that a reader will want too.
    """
    layouts: dict[str, dict[str, str]] = {}
    indexes = []
    for share in shares:
        if not layouts:
            layouts = {source: _layout(getattr(share, source)) for source in (*_PERSONAL, "weather")}
            weather = len(share.weather.key)
            file.write(_packed(share.weather, layouts["weather"]).data)
        indexes.append(_write_share(file, share, layouts))
        del share  # before the next is made
    header = json.dumps({"layouts": layouts, "weather": weather, "facts": facts})
    table, start = pa.concat_tables(indexes).combine_chunks().replace_schema_metadata({"header": header}), file.tell()
    with pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)
    file.write(start.to_bytes(_TAIL, "little"))
    file.flush()


class TimelineFile:
    """Reads what `write_timeline` wrote. The file must stay open, and may be deleted meanwhile.

    Attributes:
        facts: As they were given to `write_timeline`.

    Raises:
        ValueError: The file is damaged.
    """

    def __init__(self, file: IO[bytes]) -> None:
        end = file.seek(-_TAIL, os.SEEK_END)
        if not (start := int.from_bytes(file.read(_TAIL), "little")) < end:
            raise ValueError("it was cut short")
        file.seek(start)
        index = pa.ipc.open_stream(file.read(end - start)).read_all()
        header = json.loads(index.schema.metadata[b"header"])
        self.facts: dict[str, Any] = header["facts"]
        self._file, self._layouts, self._ids = file, header["layouts"], index["id"].combine_chunks()
        self._columns = {name: index[name].to_numpy() for name in index.column_names[1:]}
        self._weather = PassengerEvents(*self._read("weather", 0, header["weather"]))

    def of_passenger(self, passenger: str) -> PassengerTimeline:
        """Return a timeline in which this passenger is number 0. A stranger has no events."""
        row = bisect_left(self._ids, passenger, key=lambda id: id.as_py())
        is_known = row < len(self._ids) and self._ids[row].as_py() == passenger
        entry = {name: int(column[row]) if is_known else 0 for name, column in self._columns.items()}
        personal = {}
        for source in _PERSONAL:
            key, values = self._read(source, entry[source], entry[f"{source} rows"])
            personal[source] = PassengerEvents(key % EVER, values)
        return PassengerTimeline(
            pd.Index([passenger]), np.array([entry["first_seen"]]), weather=self._weather, **personal
        )

    def _read(self, source: str, start: int, count: int) -> tuple[Array, dict[str, Array]]:
        layout = self._layouts[source]
        row = _row_type(layout)
        self._file.seek(start)
        rows = np.frombuffer(self._file.read(count * row.itemsize), row, count)
        columns = {name: rows[f"f{place}"].copy() for place, name in enumerate(layout)}
        return columns.pop(_KEY), columns


def _write_share(file: IO[bytes], share: PassengerTimeline, layouts: dict[str, dict[str, str]]) -> pa.Table:
    """Append some passengers' events, and return their rows of the index."""
    index = {"id": pa.array(share.passengers, pa.large_string()), "first_seen": share.first_seen}
    for source in _PERSONAL:
        events = getattr(share, source)
        rows = _packed(events, layouts[source])
        bounds = np.searchsorted(events.key, np.arange(len(share.passengers) + 1) * EVER)
        index[source] = file.tell() + bounds[:-1] * rows.itemsize
        index[f"{source} rows"] = np.diff(bounds).astype(np.int32)
        file.write(rows.data)
    return pa.table(index)


def _layout(events: PassengerEvents) -> dict[str, str]:
    return {name: column.dtype.str for name, column in ({_KEY: events.key} | events.values).items()}


def _row_type(layout: dict[str, str]) -> np.dtype[np.void]:
    return np.dtype([(f"f{place}", kind) for place, kind in enumerate(layout.values())])


def _packed(events: PassengerEvents, layout: dict[str, str]) -> Array:
    rows, columns = np.empty(len(events.key), _row_type(layout)), {_KEY: events.key} | events.values
    for place, name in enumerate(layout):
        rows[f"f{place}"] = columns[name]
    return rows

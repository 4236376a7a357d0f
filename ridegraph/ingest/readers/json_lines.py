"""Reading JSON that has one object on each line, one list of objects, or such a list inside an API's answer.

DuckDB's JSON functions do the parsing. Its `read_json` cannot do the whole job: in version 2.0.1 it rounds two
different 24-digit ids to the same float, and settles the order of day and month by itself. Given text columns it keeps
the digits, but a broken line still either stops it or loses its text and its line number.
"""

import re
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.errors import InputError
from ridegraph.ingest.readers.table_bounds import known_headers
from ridegraph.ingest.schema.limits import BROKEN_ROW_BYTES, MemoryAllowance, check_columns
from ridegraph.ingest.schema.sheet import Sheet, text_cells

_KEYS = """
SELECT key FROM (SELECT "row", unnest(keys) AS key, generate_subscripts(keys, 1) AS place
    FROM (SELECT min("row") AS "row", json_keys(text) AS keys FROM objects GROUP BY keys))
GROUP BY key ORDER BY min(("row", place))
"""
_IS_OBJECT = "coalesce(CASE WHEN json_valid(text) THEN json_type(text) = 'OBJECT' END, false)"
_MAX_DEPTH = 4
_CELLS_A_VALUE = 4  # parsing a value takes the memory of this many cells


def is_json(content: bytes) -> bool:
    """Return whether text begins with a JSON object or a list of them, after up to nine lines of comment."""
    return bool(re.match(rb'(?:(?:#|//|```)[^\n]*\n){0,9}\s*(\[\s*)?\{\s*["}]', content))


def read_json(path: Path, content: bytes, allowance: MemoryAllowance) -> Sheet:
    """Return the objects in UTF-8 `content` as rows. A line that is not a whole object goes to `Sheet.ragged`.

    Nested objects become columns, such as pickup.lat. Numbers keep their digits, however long.

    Raises:
        InputError: If a list is not valid JSON, or the file holds no object or passes a limit.
    """
    lines_and_objects = sum(map(content.count, (b"\n", b"{", b"[")))
    allowance.spend_on_cells(path, lines_and_objects, _CELLS_A_VALUE * content.count(b","), text_bytes=len(content))
    whole = pa.array([content], pa.large_binary()).cast(pa.large_string())
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as sql:
        if re.match(rb"\s*\[", content):
            if not _evaluate(sql, whole, "json_valid(text)")[0].as_py():
                raise InputError(f"{path} is not valid JSON, and may have been cut short. Export it again.")
            lines = pc.list_flatten(_evaluate(sql, whole, "json_extract_string(text, '$[*]')"))
        elif pointer := _wrapped_list(sql, whole):
            lines = pc.list_flatten(
                _evaluate(sql, whole, "json_extract_string(json_extract(text, ?), '$[*]')", pointer)
            )
        else:
            lines = pc.list_flatten(pc.split_pattern(whole, "\n"))
        is_object = _evaluate(sql, lines, _IS_OBJECT).to_numpy(zero_copy_only=False)
        if not is_object.any():
            raise InputError(f"{path} is JSON, but not a table. Write one object on each line, or one list of objects.")
        columns = _columns(path, sql, lines.filter(is_object), 1, allowance)
    rows, headers = np.arange(len(lines)) + 1, [name for name, _ in columns]
    is_blank = pc.equal(pc.utf8_trim_whitespace(lines), "").fill_null(True).to_numpy(zero_copy_only=False)
    is_broken = ~is_object & ~is_blank
    allowance.spend(path, BROKEN_ROW_BYTES * int(is_broken.sum()))
    cells = text_cells(path, headers, [column for _, column in columns], rows[is_object])
    ragged = dict(zip(rows[is_broken].tolist(), lines.filter(is_broken).to_pylist(), strict=True))
    return Sheet(path, headers, cells, ragged, ragged_because="is not a whole JSON object")


def _columns(
    path: Path, sql: duckdb.DuckDBPyConnection, objects: pa.Array, depth: int, allowance: MemoryAllowance
) -> list[tuple[str, pa.Array]]:
    """Return a named text column for each key, in order of first appearance. Objects are flattened, except GeoJSON."""
    sql.register("objects", pa.table({"text": objects, "row": np.arange(len(objects))}))
    keys = [key for (key,) in sql.sql(_KEYS).fetchall()]
    check_columns(path, len(keys))
    allowance.spend_on_cells(path, 0, _CELLS_A_VALUE * len(keys) * len(objects))
    if not keys:
        return []
    values = _evaluate(sql, objects, "json_extract_string(text, ?)", [_pointer(key) for key in keys])
    columns = []
    for i, key in enumerate(keys):
        column = pc.list_element(values, i)
        is_nested = depth < _MAX_DEPTH and pc.all(pc.starts_with(column, "{")).as_py()
        is_shape = is_nested and pc.all(pc.match_substring_regex(column, r'"type":\s*"(Point|LineString)"')).as_py()
        if is_nested and not is_shape and pc.all(_evaluate(sql, column, "json_valid(text)")).as_py():
            columns += [(f"{key}.{name}", part) for name, part in _columns(path, sql, column, depth + 1, allowance)]
        else:
            columns.append((key, column))
        check_columns(path, len(columns))
    return columns


def _wrapped_list(sql: duckdb.DuckDBPyConnection, whole: pa.Array) -> str | None:
    """Return the pointer to the rows in an API's answer, such as {"count": 2, "data": [{...}, {...}]}, if it is one."""
    keys = _evaluate(sql, whole, "CASE WHEN json_valid(text) THEN json_keys(text) END")[0].as_py() or []
    if not 0 < len(keys) < 20 or known_headers(keys) > 2:
        return None
    firsts = _evaluate(sql, whole, "json_type(text, ?)", [f"{_pointer(key)}/0" for key in keys])[0].as_py()
    lists = [_pointer(key) for key, kind in zip(keys, firsts, strict=True) if kind == "OBJECT"]
    return lists[0] if len(lists) == 1 else None


def _pointer(key: str) -> str:
    """Return the JSON Pointer (RFC 6901) to a key."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _evaluate(sql: duckdb.DuckDBPyConnection, text: pa.Array, expression: str, *parameters: object) -> pa.ChunkedArray:
    """Return a SQL expression's value for each item of `text`, which the expression calls "text"."""
    sql.register("texts", pa.table({"text": text}))
    return sql.sql(f"SELECT {expression} FROM texts", params=parameters).to_arrow_table().column(0)

"""Finding the earlier files that a corrected column mapping applies to, so that a load reads them again too.

Suppose that a daily export has the columns `rating` and `stars`, and that the passenger's rating is in `stars`:

1. `ridegraph load monday.csv` takes the rating from `rating`, which is wrong.
2. `ridegraph load tuesday.csv --map rating=stars` corrects the mapping.

Correcting Tuesday alone would leave Monday's ratings wrong. The log of loads holds each file's headers, and the column
that each field was read from. It shows that `monday.csv` has much the same headers as `tuesday.csv`, and that its
rating came from another column. So `monday.csv` is looked for on disk and added to the load, where `load_again`
replaces its old rows.

If an earlier file cannot be found unchanged, the load is refused, unless that file only lacked the field: then none of
its stored values is wrong.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ridegraph.errors import InputError
from ridegraph.ingest.check_and_merge import is_content_of
from ridegraph.ingest.fields.headers import find_layout, remapped
from ridegraph.ingest.schema.rules import ColumnRules, plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.data.load_again import standing_loads
from ridegraph.workspace.record.kept_rows import BASE, KeptRows
from ridegraph.workspace.record.record import Record

_ALIKE = 0.6  # two files are of one export if they have more than this share of their headers in common
_NAMED = 8  # the most files that an error message lists


def misread_sheets(
    record: Record,
    kept: KeptRows,
    sheets: Sequence[Sheet],
    mapping: Mapping[str, str],
    columns: ColumnRules,
    read: Callable[[Path], list[Sheet]],
) -> list[Sheet]:
    """Find and read the files of earlier loads that the corrected mapping would have read otherwise.

    Args:
        record: The record before this load.
        kept: The rows of the table's recent loads.
        sheets: The sheets that the user named. They are never among those returned.
        mapping: The header that `--map` gives for each field.
        columns: The table's rules, with this load's options applied.
        read: Returns the sheets of a file.

    Raises:
        InputError: One of those files is gone or has changed, and a field of its stored rows is from the wrong column.
    """
    table = kept.table
    old_headers = remapped(sheets[0], table, record.manifest.rules.columns(table.name), columns)
    if old_headers:  # with one column ignored, a field may have fallen to another
        now = find_layout(sheets[0], table, columns, needs_rating=False).headers(sheets[0])
        mapping = {field: now[field] for field in old_headers if field in now} | dict(mapping)
    if not mapping:
        return []
    found: list[Sheet] = []
    lost: dict[str, str] = {}
    for entry in standing_loads(record, table.name).itertuples():
        if any(is_content_of(sheet, entry.sha256, entry.file) for sheet in (*sheets, *found)):
            continue
        if isinstance(entry.headers, str):
            wrong = _misread_fields(entry, sheets, mapping)
        else:
            wrong = _misread_by_earlier_release(kept, entry.load, mapping, old_headers)
        if wrong and (again := _find_again(entry, sheets[0].path.parent, read)):
            found.append(again)
        elif mistakes := [mistake for mistake in wrong.values() if mistake]:
            lost[f"{entry.file} (load {entry.load})"] = mistakes[0]
    if lost:
        listed = ", ".join(list(lost)[:_NAMED]) + (f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else "")
        raise InputError(
            f"{sheets[0].path}: this corrects a mapping that earlier files were loaded with, which "
            f"{next(iter(lost.values()))}: {listed}. Their rows would stay wrong, and the files are no longer where "
            "they were, so nothing was loaded. Name them in this command too, so that all are read again, or first "
            "take them back with `ridegraph undo LOAD`. If they are lost and too old to undo, start a new workspace."
        )
    return found


def _misread_fields(entry: Any, sheets: Sequence[Sheet], mapping: Mapping[str, str]) -> dict[str, str | None]:
    """Return the fields that `mapping` would read from another column of the file of this log entry.

    Each field has its mistake in words, or None if the field was only missing. A file does not count as misread if the
    export has since dropped the column that was read, since then it is the export that has changed.
    """
    headers = set(json.loads(entry.headers))
    present = [set(map(plain_name, sheet.headers)) for sheet in sheets]
    export_headers = set().union(*(own for own in present if len(own & headers) > _ALIKE * len(own | headers)))
    read_from = {field: _plain_column(header, headers) for field, header in json.loads(entry.columns).items()}
    wrong = {}
    for field, header in mapping.items():
        column = _plain_column(header, headers)
        is_in_export = column in export_headers and read_from.get(field, column) in export_headers
        if column in headers and is_in_export and read_from.get(field) != column:
            taken_for = next((name for name in read_from if read_from[name] == column), None)
            mistaken = field if field in read_from else taken_for
            wrong[field] = f"read {mistaken} from {read_from[mistaken]!r}" if mistaken else None
    return wrong


def _misread_by_earlier_release(
    kept: KeptRows, load: str, mapping: Mapping[str, str], old_headers: Mapping[str, str]
) -> dict[str, str | None]:
    """Do what `_misread_fields` does, for a load from before headers were logged.

    A column that such a load did not read as a field is among its stored extra columns, which shows that it was there.
    """
    rows = kept.rows(load if load in kept.loads else BASE)
    wrong = {}
    for field, header in mapping.items():
        is_swapped = field in old_headers and plain_name(header) in map(plain_name, old_headers.values())
        extra = FACTOR + plain_name(header)
        if is_swapped or (extra in rows and rows[extra].count()):
            has_wrong_values = field in old_headers and rows[field].count()
            wrong[field] = f"read {field} from {old_headers[field]!r}" if has_wrong_values else None
    return wrong


def _plain_column(header: str, headers: set[str]) -> str:
    """Return a mapped header's plain name. For a time in two columns, written `date+clock`, return the clock's."""
    return plain_name(header) if plain_name(header) in headers else plain_name(header.rpartition("+")[2])


def _find_again(entry: Any, beside: Path, read: Callable[[Path], list[Sheet]]) -> Sheet | None:
    """Return a logged file's sheet if it is unchanged: where it was, in the archive that held it, or in `beside`."""
    old_paths = [Path(entry.path), Path(entry.path).parent] if isinstance(entry.path, str) else []
    for path in filter(Path.is_file, [*old_paths, beside / entry.file]):
        with suppress(InputError):
            if same := [sheet for sheet in read(path) if is_content_of(sheet, entry.sha256, entry.file)]:
                return same[0]
    return None

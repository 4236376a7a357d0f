"""A corrected mapping holds for the earlier files of the same export too, so those are read again with it."""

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

_ALIKE = 0.6  # the share of their headers that two files of one export have in common
_NAMED = 8


def misread_sheets(
    record: Record,
    kept: KeptRows,
    sheets: Sequence[Sheet],
    mapping: Mapping[str, str],
    columns: ColumnRules,
    read: Callable[[Path], list[Sheet]],
) -> list[Sheet]:
    """Return the sheets of earlier loads that `mapping` would have read otherwise, from where those files lay.

    Raises:
        InputError: One of them is gone or has changed, and a field of its stored rows is from the wrong column.
    """
    table = kept.table
    moved = remapped(sheets[0], table, record.manifest.rules.columns(table.name), columns)
    if moved:  # with one column ignored, a field may have fallen to another
        now = find_layout(sheets[0], table, columns, needs_rating=False).headers(sheets[0])
        mapping = {field: now[field] for field in moved if field in now} | dict(mapping)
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
            wrong = _misread_by_earlier_release(kept, entry.load, mapping, moved)
        if wrong:
            if again := _same_content(entry, sheets[0].path.parent, read):
                found.append(again)
            elif fault := next(filter(None, wrong.values()), None):
                lost[f"{entry.file} (load {entry.load})"] = fault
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
    """Return each field that a logged file would now give otherwise, with the mistake, unless it only lacked it."""
    headers = set(json.loads(entry.headers))
    present = [set(map(plain_name, sheet.headers)) for sheet in sheets]
    alike = set().union(*(own for own in present if len(own & headers) > _ALIKE * len(own | headers)))
    was = {field: _column(header, headers) for field, header in json.loads(entry.columns).items()}
    wrong = {}
    for field, header in mapping.items():
        column = _column(header, headers)
        # An export that has since dropped the column that was read has changed, and was not misread.
        if column in headers & alike and was.get(field) != column and was.get(field, column) in alike:
            mistaken = field if field in was else next((name for name in was if was[name] == column), None)
            wrong[field] = mistaken and f"read {mistaken} from {was[mistaken]!r}"
    return wrong


def _misread_by_earlier_release(
    kept: KeptRows, load: str, mapping: Mapping[str, str], moved: Mapping[str, str]
) -> dict[str, str | None]:
    """Its headers were not logged, but a column that it did not read as a field is among its extra ones."""
    rows = kept.rows(load if load in kept.loads else BASE)
    wrong = {}
    for field, header in mapping.items():
        is_swapped = field in moved and plain_name(header) in map(plain_name, moved.values())
        extra = FACTOR + plain_name(header)
        if is_swapped or (extra in rows and rows[extra].count()):
            wrong[field] = f"read {field} from {moved[field]!r}" if field in moved and rows[field].count() else None
    return wrong


def _column(header: str, headers: set[str]) -> str:
    """Of a time that is spread over two columns, the clock."""
    return plain_name(header) if plain_name(header) in headers else plain_name(header.rpartition("+")[2])


def _same_content(entry: Any, beside: Path, read: Callable[[Path], list[Sheet]]) -> Sheet | None:
    """Look where the file was, and beside the one that is being loaded."""
    was = [Path(entry.path), Path(entry.path).parent] if isinstance(entry.path, str) else []  # it may be in an archive
    for path in filter(Path.is_file, [*was, beside / entry.file]):
        with suppress(InputError):
            if same := [sheet for sheet in read(path) if is_content_of(sheet, entry.sha256, entry.file)]:
                return same[0]
    return None

"""Turning sheets into typed rows, by calling the reader for each kind of field in turn.

A bad cell becomes a missing value and a recorded fault. Only a doubt about a whole column or file stops the reading.
"""

from collections.abc import Callable, Sequence

from ridegraph.ingest.fields.headers import ColumnLayout
from ridegraph.ingest.fields.ids import read_ids
from ridegraph.ingest.fields.look_alikes import note_look_alikes
from ridegraph.ingest.fields.numbers.amounts import read_amounts
from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.fields.places.city import Point, check_strays, read_places
from ridegraph.ingest.fields.ratings import read_ratings
from ridegraph.ingest.fields.statuses import marked_statuses
from ridegraph.ingest.fields.times.date_order import date_evidence, decide_orders
from ridegraph.ingest.fields.times.extra_times import read_extra_times
from ridegraph.ingest.fields.times.time_fields import read_times, split_fields
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.fields.unserved_requests import check_statuses, start_at_request
from ridegraph.ingest.schema.keys import with_ride_ids
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import Table


def type_sheets(
    sheets: Sequence[tuple[Sheet, ColumnLayout]],
    table: Table,
    rules: ReadingRules,
    *,
    date_order: DateOrder | None = None,
    city: Point | None = None,
    needs_rating: bool = True,
    scale_is_given: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> tuple[list[TypedSheet], ReadingRules]:
    """Read every field of each sheet. The extra columns are left for `settle_extras`.

    Args:
        sheets: The sheets that are read together, each with its layout.
        table: The table that they fill.
        rules: How the workspace reads its files.
        date_order: The order of day and month that the user gave for these sheets.
        city: The centre of the workspace's city. Without it, the first sheet that has places gives the centre.
        needs_rating: False for rows that are only read, not stored. Their ratings are skipped, and a status of unknown
            meaning gives only a warning.
        scale_is_given: Whether the user stated the scale of the ratings for these very sheets.
        progress: Called before each sheet, with the number of sheets that are done.

    Returns:
        The typed sheets, and the rules with the date orders that were learned.

    Raises:
        InputError: A sheet cannot be read safely until the user corrects it or gives a flag.
    """
    empty, columns = table.empty(rules.zone), rules.columns(table.name)
    files = [TypedSheet(sheet, layout, empty.reindex(sheet.cells.index), columns) for sheet, layout in sheets]
    check_statuses(files, will_be_stored=needs_rating)
    times = [split_fields(typed, table) for typed in files]
    evidence = [
        date_evidence(typed.sheet.path, table.name, {typed.header(name): parts for name, parts in fields.items()})
        for typed, fields in zip(files, times, strict=True)
    ]
    orders, rules = decide_orders(evidence, rules, date_order)
    for done, (typed, dates, order) in enumerate(zip(files, evidence, orders, strict=True)):
        progress(done)
        typed.notes += dates.notes
        _note_contacts(typed)
        parts = times.pop(0)  # they are large, so each sheet's are freed as soon as its times are read
        read_times(typed, table, parts, rules, order)
        if table.name == "rides":
            read_extra_times(typed, parts.get("start_at"), rules, order)
        del parts
        _read_ids_and_text(typed, table)
        read_amounts(typed, table)
        if needs_rating and "rating" in typed.layout.fields:
            read_ratings(typed, scale_is_given=scale_is_given)
        centre = read_places(typed, table, city)
        if table.name == "rides":
            start_at_request(typed)
            note_look_alikes(typed)
            typed.rows = with_ride_ids(typed.rows)  # before a stray end is left out: the id depends on the row alone
        elif table.name == "pois":
            typed.rows["poi_id"] = typed.rows["poi_id"].fillna(typed.rows["name"])
        if centre:
            check_strays(typed, table, centre)
        city = city or centre
    return files, rules


def _note_contacts(typed: TypedSheet) -> None:
    """Tell the user of the contact columns that were left out, unless they are empty or ignored anyway."""
    sheet, contacts = typed.sheet, typed.layout.contacts
    found = [column for column, i in contacts.items() if column not in typed.rules.ignored and sheet.cells[i].count()]
    if found:
        headers = ", ".join(repr(sheet.headers[contacts[column]] or column) for column in found)
        typed.notes.append(
            f"left out {headers}, because names and contact details are not stored. To keep such a column, name it, "
            f"as in --factor {found[0]}."
        )


def _read_ids_and_text(typed: TypedSheet, table: Table) -> None:
    for name in typed.layout.fields:
        if table.fields[name].kind == "id":
            read_ids(typed, name)
        elif table.fields[name].kind == "text":
            typed.rows[name] = without_float_tail(typed.text(name))
    if "status" in typed.layout.fields:
        typed.rows["status"] = marked_statuses(typed.rows["status"], typed.rules)

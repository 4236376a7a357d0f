"""From sheets of text to typed rows. A bad cell becomes a missing value and a recorded fault."""

from collections.abc import Callable, Sequence

from ridegraph.ingest.fields.headers import ColumnLayout
from ridegraph.ingest.fields.ids import read_ids
from ridegraph.ingest.fields.look_alikes import note_look_alikes
from ridegraph.ingest.fields.numbers.amounts import read_amounts
from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.fields.places.city import Point, check_strays, read_places
from ridegraph.ingest.fields.ratings import read_ratings
from ridegraph.ingest.fields.statuses import marked_statuses
from ridegraph.ingest.fields.times.date_order import decide_orders, study_dates
from ridegraph.ingest.fields.times.extra_times import read_extra_times
from ridegraph.ingest.fields.times.time_fields import read_times, split_fields
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.fields.unserved_requests import check_statuses, start_at_request
from ridegraph.ingest.schema.keys import with_ride_ids
from ridegraph.ingest.schema.rules import ColumnRules, DateOrder, ReadingRules, plain_name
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
    """Every field of each sheet, and the rules with the date orders that were learned. Extras are not yet settled.

    `needs_rating` is false for rows that are only read, not stored. `scale_is_given` says that the user stated the
    scale of the ratings for these very sheets.
    """
    empty, columns = table.empty(rules.zone), rules.columns(table.name)
    files = [TypedSheet(sheet, layout, empty.reindex(sheet.cells.index), columns) for sheet, layout in sheets]
    check_statuses(files, will_be_stored=needs_rating)
    times = [split_fields(typed, table) for typed in files]
    dates = [
        study_dates(typed.sheet.path, table.name, {typed.header(name): parts for name, parts in fields.items()})
        for typed, fields in zip(files, times, strict=True)
    ]
    orders, rules = decide_orders(dates, rules, date_order)
    for done, (typed, found, order) in enumerate(zip(files, dates, orders, strict=True)):
        progress(done)
        typed.notes += found.notes + _contact_notice(typed, columns)
        parts = times.pop(0)
        read_times(typed, table, parts, rules, order)
        if table.name == "rides":
            read_extra_times(typed, parts.get("start_at"), rules, order)
        del parts
        _read_words(typed, table, columns)
        read_amounts(typed, table, columns.decimal)
        if needs_rating and "rating" in typed.layout.fields:
            scale = columns.scales.get(plain_name(typed.header("rating")))
            read_ratings(typed, scale, scale_is_given=scale_is_given)
        centre = read_places(typed, table, city, columns.point_order)
        if table.name == "rides":
            start_at_request(typed)
            note_look_alikes(typed)
        if table.name == "rides":  # before a stray end is left out, so that the id depends on the row alone
            typed.rows = with_ride_ids(typed.rows)
        elif table.name == "pois":
            typed.rows["poi_id"] = typed.rows["poi_id"].fillna(typed.rows["name"])
        if centre:
            check_strays(typed, table, centre)
        city = city or centre
    return files, rules


def _contact_notice(typed: TypedSheet, columns: ColumnRules) -> list[str]:
    found = {
        column: typed.sheet.headers[i] or column
        for column, i in typed.layout.contacts.items()
        if column not in columns.ignored and typed.sheet.cells[i].count()
    }
    if not found:
        return []
    return [
        f"left out {', '.join(map(repr, found.values()))}, because names and contact details are not stored. To keep "
        f"such a column, name it, as in --factor {next(iter(found))}."
    ]


def _read_words(typed: TypedSheet, table: Table, columns: ColumnRules) -> None:
    for name in typed.layout.fields:
        if table.fields[name].kind == "id":
            read_ids(typed, name)
        elif table.fields[name].kind == "text":
            typed.rows[name] = without_float_tail(typed.text(name))
    if "status" in typed.layout.fields:
        typed.rows["status"] = marked_statuses(typed.rows["status"], columns)

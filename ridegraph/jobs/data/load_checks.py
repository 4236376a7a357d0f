"""All that `load` does before it writes: read the files, merge them in memory, and refuse what cannot be right."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.check_and_merge import MergedFiles, ReadOptions, merge_files, read_files
from ridegraph.ingest.fields.headers import with_choices
from ridegraph.ingest.fields.places.city import Point, centre_of
from ridegraph.ingest.fields.ratings import parse_scale
from ridegraph.ingest.fields.statuses import with_statuses
from ridegraph.ingest.fields.times.assembly import check_zone, moment
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.file_report import FileReport
from ridegraph.ingest.readers.decoding import check_encoding
from ridegraph.ingest.readers.files import is_empty, no_rows, read_sheets
from ridegraph.ingest.readers.frames import Source
from ridegraph.ingest.readers.sources import find_files
from ridegraph.ingest.schema.keys import is_made_up
from ridegraph.ingest.schema.rules import ColumnRules, DateOrder, Decimal, PointOrder, ReadingRules, one_of
from ridegraph.ingest.schema.sheet import Sheet, among
from ridegraph.ingest.schema.tables import table_named
from ridegraph.jobs.data.load_again import find_superseded, read_known_files, replace_superseded, standing_loads
from ridegraph.jobs.data.load_corrections import misread_sheets
from ridegraph.jobs.data.load_memory import check_load_fits
from ridegraph.jobs.data.load_sql import Pull
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.record.appending import check_rewrite_fits
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.kept_rows import KeptRows, waiting_rows
from ridegraph.workspace.record.parts import StoredTable, is_in
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people


@dataclass(frozen=True)
class LoadRequest:
    """The files of one load and the options for reading them. `Workspace.load` describes the options.

    Two are not among its arguments: `simulated` marks the rows of the demo city, and `pull` holds a database's rows,
    which take the place of `files`.
    """

    files: Sequence[Source]
    table: str = "rides"
    mapping: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    factors: Sequence[str] = ()
    date_order: str | None = None
    timezone: str | None = None
    source_timezone: str | None = None
    as_of: str | datetime | None = None
    neo4j: str | None = None
    allow_rejects: bool = False
    dry_run: bool = False
    simulated: bool = False
    rating_scale: str | None = None
    cancelled: Sequence[str] = ()
    completed: Sequence[str] = ()
    decimal: str | None = None
    point_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    pull: Pull | None = None


@dataclass(frozen=True)
class CheckedLoad(MergedFiles):
    """A load that has passed its checks and is ready to be written.

    Attributes:
        touched: The stored rows that were merged with the files, to give `table`. If the load replaces an earlier one,
            there are none, and `table` is the whole table.
        kept: The rows of the table's recent loads. They include this load's only where it replaces an earlier one.
        superseded: The positions, in the log of loads, of the files that this load replaces.
        read_again: The reports on earlier files that the user did not name, but that a corrected mapping applies to.
            They are not among the reports on the named files.
    """

    touched: pd.DataFrame
    kept: KeptRows
    superseded: list[int]
    read_again: list[FileReport]


def city_centre(record: Record) -> Point | None:
    """Return the centre of the stored rides' pickups, or None if they give none."""
    pickups = record.columns("rides", ["start_lat", "start_lon"], in_order=False)
    return centre_of(pickups["start_lat"], pickups["start_lon"], trusted=True)


def check_files(record: Record, request: LoadRequest, progress: Progress) -> CheckedLoad:
    """Read a load's files and merge them in memory with the stored rows that they touch. Nothing is written.

    Raises:
        InputError: An option is wrong, a file cannot be read, or too many of its rows cannot be used.
    """
    table, rules = table_named(request.table), _rules_with_zones(record, request)
    if request.as_of is not None and "as_of" not in table.fields:
        raise InputError("--as-of dates profiles. Use it with --table drivers or --table passengers.")
    if (request.rating_scale or request.cancelled or request.completed) and table.name != "rides":
        raise InputError("--rating-scale, --cancelled and --completed are about rides. Leave them out here.")
    columns = _with_format_flags(rules.columns(table.name), request)
    if request.pull:
        named = [*request.mapping.values(), *request.ignore, *request.factors]
        request = replace(request, files=[request.pull.rows_for(table, columns, named)])
    check_load_fits(table.name, request.files)
    options = ReadOptions(
        date_order=one_of(request.date_order, DateOrder, "--date-order"),
        rating_scale=parse_scale(request.rating_scale) if request.rating_scale else None,
        as_of=None if request.as_of is None else moment(request.as_of, rules, "--as-of"),
        city=city_centre(record) if table.places else None,
        is_barred=Forgotten(record).bars,
        progress=lambda done: progress("Checking rows", done, len(sheets)),
    )
    sheets = _read_all(request, columns, progress)
    release_memory()
    columns = with_choices(columns, table, sheets, request.mapping, request.ignore, request.factors)
    kept = KeptRows(record, table.name, rules.zone)
    misread = misread_sheets(record, kept, sheets, request.mapping, columns, partial(_read_one, request, columns))
    if misread:
        check_load_fits(table.name, [*request.files, *(each.path for each in misread if each.path.is_file())])
    sheets = [*misread, *sheets]
    stored = record.stored(table.name) if table.name in record.manifest.record else table.empty(rules.zone)
    loaded, given = set(standing_loads(record, table.name)["sha256"]), {sheet.sha256 for sheet in sheets}
    if loaded and loaded <= given and table.name == "rides":  # the city is known only from what may have been misread
        options = replace(options, city=None)
    read = read_known_files if given <= loaded else read_files
    files, rules = read(sheets, table, stored, rules.with_columns(table.name, columns), options)
    release_memory()
    if not request.simulated:
        _check_not_demo(record, files)
    touched = table.empty(rules.zone)
    if superseded := find_superseded(record, kept, files, rules, options):
        check_rewrite_fits(record.stored(table.name))
        merged = replace_superseded(record, kept, superseded, files, rules, options)
    else:
        waiting = waiting_rows(record, table.name, rules.zone)
        if isinstance(stored, StoredTable):
            touched = _touched_rows(stored, files, waiting)
        merged = merge_files(files, table, touched, waiting, rules, options, stored)
    _check_rejects(merged.accounts, request)
    misread_ids = {id(sheet) for sheet in misread}
    read_again = [file for file in merged.accounts if id(file.sheet) in misread_ids]
    merged = replace(merged, accounts=[file for file in merged.accounts if id(file.sheet) not in misread_ids])
    entries = [file.entry for file in superseded]
    return CheckedLoad(**vars(merged), touched=touched, kept=kept, superseded=entries, read_again=read_again)


def _touched_rows(stored: StoredTable, files: Sequence[TypedSheet], waiting: pd.DataFrame) -> pd.DataFrame:
    """Return the stored rows that the files or the waiting rows may change, which are all that need merging."""
    column = stored.definition.touched_by
    values = [rows[column] for rows in (waiting, *(typed.rows for typed in files))]
    if stored.definition.name == "rides":  # a trip that comes under another id is recognised by its start
        starts = is_in("start_at", *(typed.rows["start_at"] for typed in files))
        ids = stored.read([column], starts, in_order=False)[column]
        values.append(ids if any(is_made_up(each).any() for each in values) else ids[is_made_up(ids)])
    return stored.read(where=is_in(column, *values))


def _check_not_demo(record: Record, files: Sequence[TypedSheet]) -> None:
    """Refuse files that are mostly about other people than the demo city's, as a model would learn from both cities."""
    if not record.manifest.simulated:
        return
    for typed, entity in itertools.product(files, ("passenger", "driver")):
        if f"{entity}_id" in typed.layout.fields and len(known := people(record, entity)):
            ids = typed.rows[f"{entity}_id"].dropna()
            if among(ids, known).mean() < 0.5:
                raise InputError(
                    f"{typed.sheet.path} is about other {entity}s than this workspace's, which holds the simulated "
                    "demo city, so nothing was loaded. Give your own data a --workspace of its own."
                )


def _check_rejects(file_reports: Sequence[FileReport], request: LoadRequest) -> None:
    if all(len(file.rejects) == len(file.outcome) for file in file_reports):
        raise file_reports[0].refusal("Nothing was loaded. Correct the file, or its mapping with --map FIELD=COLUMN.")
    for file in file_reports:
        if file.too_many_rejects and not request.allow_rejects:
            raise file.refusal("Nothing was loaded. Correct them, or add --allow-rejects to load the rest.")


def _read_all(request: LoadRequest, columns: ColumnRules, progress: Progress) -> list[Sheet]:
    """Read every file, skipping the empty ones with a warning: a day with no rows is no reason to refuse the others."""
    warnings = list(request.pull.warnings) if request.pull else []
    files, sheets = find_files(request.files, warnings), []
    for done, file in enumerate(files):
        progress("Reading files", done, len(files))
        sheets += _read_one(request, columns, file)
    filled = [sheet for sheet in sheets if not is_empty(sheet)]
    if not filled:
        raise no_rows(sheets[0])
    for sheet in filter(is_empty, sheets):
        warnings += [*sheet.warnings, f"{sheet.path}: skipped, as it has a header and no rows."]
    filled[0].warnings[:0] = warnings
    return filled


def _read_one(request: LoadRequest, columns: ColumnRules, file: Source) -> list[Sheet]:
    likely = [columns.sheet or "", request.table]
    return read_sheets(file, encoding=columns.encoding, tab=request.sheet, likely_tabs=likely, keep_types=True)


def _rules_with_zones(record: Record, request: LoadRequest) -> ReadingRules:
    """Return the remembered rules with the request's time zones. The city's zone cannot change once rows are stored."""
    rules = record.manifest.rules
    zone = check_zone(request.timezone, "--timezone") if request.timezone else rules.timezone
    source = check_zone(request.source_timezone, "--source-timezone") if request.source_timezone else None
    if zone != rules.timezone and record.row_counts():
        raise InputError(
            f"This workspace holds times {f'in {rules.timezone}' if rules.timezone else 'taken as written'}, and "
            f"--timezone {zone} would change their meaning. Leave the flag out, or load into a new workspace."
        )
    if source and not zone:
        raise InputError("--source-timezone needs the city's own zone too. Add --timezone to a workspace's first load.")
    return rules.model_copy(update={"timezone": zone, "source_timezone": source or rules.source_timezone})


def _with_format_flags(columns: ColumnRules, request: LoadRequest) -> ColumnRules:
    """Return a table's rules, updated with what the flags say about how its files are written."""
    given = {
        "decimal": one_of(request.decimal, Decimal, "--decimal"),
        "point_order": one_of(request.point_order, PointOrder, "--point-order"),
        "encoding": request.encoding and check_encoding(request.encoding),
        "sheet": request.sheet,
    }
    columns = with_statuses(columns, cancelled=request.cancelled, completed=request.completed)
    return columns.model_copy(update={name: value for name, value in given.items() if value})

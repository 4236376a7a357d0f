"""All that `load` does before it writes: read the files, merge them in memory, and refuse what cannot be right."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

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
from ridegraph.ingest.readers.sources import find_files
from ridegraph.ingest.schema.rules import ColumnRules, DateOrder, Decimal, PointOrder, ReadingRules, one_of
from ridegraph.ingest.schema.sheet import Sheet, among
from ridegraph.ingest.schema.tables import table_named
from ridegraph.jobs.data.load_again import find_superseded, merge_in_place, read_known_files, standing_loads
from ridegraph.jobs.data.load_corrections import misread_sheets
from ridegraph.jobs.data.load_memory import check_load_fits
from ridegraph.results import Progress
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.kept_rows import KeptRows, waiting_rows
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people


@dataclass(frozen=True)
class LoadRequest:
    files: Sequence[Path]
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


@dataclass(frozen=True)
class CheckedLoad(MergedFiles):
    """A load that is ready to be written."""

    kept: KeptRows  # with this load's rows, where it replaces another
    superseded: list[int]  # the entries of the log that it replaces
    read_again: list[FileReport]  # of earlier files that the user did not name; they are not in `accounts`


def city_centre(record: Record) -> Point | None:
    pickups = record.columns("rides", ["start_lat", "start_lon"])
    return centre_of(pickups["start_lat"], pickups["start_lon"], trusted=True)


def check_files(record: Record, request: LoadRequest, progress: Progress) -> CheckedLoad:
    """All that a load does before it writes. Raises where the load would be refused."""
    table, rules = table_named(request.table), _zones(record, request)
    if request.as_of is not None and "as_of" not in table.fields:
        raise InputError("--as-of dates profiles. Use it with --table drivers or --table passengers.")
    if (request.rating_scale or request.cancelled or request.completed) and table.name != "rides":
        raise InputError("--rating-scale, --cancelled and --completed are about rides. Leave them out here.")
    check_load_fits(record, table.name, request.files)
    columns = _habits(rules.columns(table.name), request)
    occasion = ReadOptions(
        date_order=one_of(request.date_order, DateOrder, "--date-order"),
        rating_scale=parse_scale(request.rating_scale) if request.rating_scale else None,
        as_of=None if request.as_of is None else moment(request.as_of, rules, "--as-of"),
        city=city_centre(record) if table.places else None,
        is_barred=Forgotten(record).bars,
        progress=lambda done: progress("Checking rows", done, len(sheets)),
    )
    sheets = _read(request, columns, progress)
    columns = with_choices(columns, table, sheets, request.mapping, request.ignore, request.factors)
    kept = KeptRows(record, table.name, rules.zone)
    unnamed = misread_sheets(
        record, kept, sheets, request.mapping, columns, lambda path: _read_one(path, request, columns)
    )
    if unnamed:
        check_load_fits(record, table.name, [*request.files, *(each.path for each in unnamed if each.path.is_file())])
    sheets = [*unnamed, *sheets]
    stored = record.table(table.name) if table.name in record.manifest.record else table.empty(rules.zone)
    loaded, given = set(standing_loads(record, table.name)["sha256"]), {sheet.sha256 for sheet in sheets}
    if loaded and loaded <= given and table.name == "rides":  # the city is known only from what may have been misread
        occasion = replace(occasion, city=None)
    read = read_known_files if given <= loaded else read_files
    files, rules = read(sheets, table, stored, rules.with_columns(table.name, columns), occasion)
    if not request.simulated:
        _check_not_demo(record, files)
    if superseded := find_superseded(record, kept, files, rules, occasion):
        intake = merge_in_place(record, kept, superseded, files, rules, occasion)
    else:
        intake = merge_files(files, table, stored, waiting_rows(record, table.name, rules.zone), rules, occasion)
    _check_rejects(intake, request)
    is_unnamed = {id(sheet) for sheet in unnamed}
    return CheckedLoad(
        **vars(intake) | {"accounts": [each for each in intake.accounts if id(each.sheet) not in is_unnamed]},
        kept=kept,
        superseded=[each.entry for each in superseded],
        read_again=[each for each in intake.accounts if id(each.sheet) in is_unnamed],
    )


def _check_not_demo(record: Record, files: Sequence[TypedSheet]) -> None:
    """The demo takes more rows about its own people, but no others: a model would learn from both cities."""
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


def _check_rejects(intake: MergedFiles, request: LoadRequest) -> None:
    if all(len(account.rejects) == len(account.outcome) for account in intake.accounts):
        raise intake.accounts[0].refusal(
            "Nothing was loaded. Correct the file, or its mapping with --map FIELD=COLUMN."
        )
    for account in intake.accounts:
        if account.too_many_rejects and not request.allow_rejects:
            raise account.refusal("Nothing was loaded. Correct them, or add --allow-rejects to load the rest.")


def _read(request: LoadRequest, columns: ColumnRules, progress: Progress) -> list[Sheet]:
    """A day with no rows is no reason to refuse the other days."""
    warnings: list[str] = []
    files, sheets = find_files(request.files, warnings), []
    for done, file in enumerate(files):
        progress("Reading files", done, len(files))
        sheets += _read_one(file, request, columns)
    filled = [sheet for sheet in sheets if not is_empty(sheet)]
    if not filled:
        raise no_rows(sheets[0])
    for sheet in filter(is_empty, sheets):
        warnings += [*sheet.warnings, f"{sheet.path}: skipped, as it has a header and no rows."]
    filled[0].warnings[:0] = warnings
    return filled


def _read_one(file: Path, request: LoadRequest, columns: ColumnRules) -> list[Sheet]:
    likely = [columns.sheet or "", request.table]
    return read_sheets(file, encoding=columns.encoding, tab=request.sheet, likely_tabs=likely)


def _zones(record: Record, request: LoadRequest) -> ReadingRules:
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


def _habits(columns: ColumnRules, request: LoadRequest) -> ColumnRules:
    """The table's rules, with what the flags say about how its files are written."""
    given = {
        "decimal": one_of(request.decimal, Decimal, "--decimal"),
        "point_order": one_of(request.point_order, PointOrder, "--point-order"),
        "encoding": request.encoding and check_encoding(request.encoding),
        "sheet": request.sheet,
    }
    columns = with_statuses(columns, cancelled=request.cancelled, completed=request.completed)
    return columns.model_copy(update={name: value for name, value in given.items() if value})

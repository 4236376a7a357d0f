"""Folders, archives and workbooks; damaged files; and the limits."""

import gzip
import io
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from ridegraph import InputError
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.schema import limits
from tests.samples import RIDES, random_rides, read, save, write

LINES = RIDES.splitlines(keepends=True)


def workbook(path, **sheets):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        for name, rows in sheets.items():
            rows.to_excel(book, sheet_name=name, index=False)
    return path


def archive(content, name="rides.csv"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, content)
    return buffer.getvalue()


def stray_cell(row, column):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["ride_id", "rating"])
        sheet.write(row, column, 1)
    return buffer.getvalue()


@pytest.mark.slow
def test_a_folder_is_read_in_the_order_of_its_days_and_says_what_it_skips(graphless, tmp_path, workspace):
    rides = random_rides(4)
    (tmp_path / "may [2024]").mkdir()
    save(tmp_path / "may [2024]", rides.assign(fare=2), "day-2.csv")
    save(tmp_path / "may [2024]", rides[:1].assign(fare=10), "day-10.CSV")
    save(tmp_path, rides[:0], "holiday.csv")
    for name in ("notes.docx", "~$day.xlsx", ".hidden.csv"):
        write(tmp_path, "no table", name)
    report = workspace.load(tmp_path)
    assert (len(report.files), report.added, report.updated) == (2, 4, 1)
    assert "skipped notes.docx," in report.warnings[0]
    assert "holiday.csv: skipped" in report.warnings[1]
    assert workspace.load(tmp_path, dry_run=True).files == report.files  # the workspace inside is no input
    assert read(tmp_path / "**" / "day-*").table["fare"].tolist() == [10, 2, 2, 2]
    with pytest.raises(InputError, match="matches no file"):
        read(tmp_path / "*.xls")


@pytest.mark.slow
def test_a_workbooks_sheets_are_read_together_only_if_they_agree(graphless, tmp_path, workspace):
    rides, drivers = random_rides(4), pd.DataFrame({"driver_id": ["d1"], "age": [40]})
    merged = read(
        workbook(tmp_path / "a.xlsx", About=pd.DataFrame({"Export": ["By Ann"]}), May=rides[:2], June=rides[2:])
    )
    assert len(merged.table) == 4
    assert "did not read 'About'" in merged.accounts[0].warnings[0]

    file = workbook(tmp_path / "b.xlsx", Drivers=drivers, Export=rides)
    assert len(read(file, table="drivers").table) == 1
    with pytest.raises(InputError, match=r"'Drivers', 'Export'.*--sheet"):
        read(file)
    assert workspace.load(file, sheet="export").added == workspace.load(file, dry_run=True).unchanged == 4


def test_a_workbook_with_ids_stored_as_long_numbers_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2, column 'ride_id'.*rounded"):
        read(workbook(tmp_path / "a.xlsx", Rides=random_rides(1).assign(ride_id=1234567890123456)))


def test_a_broken_line_of_json_is_a_rejected_row(tmp_path):
    lines = random_rides(3).to_json(orient="records", lines=True, date_format="iso").splitlines()
    (report,) = read(write(tmp_path, f"{lines[0]}\n\n{lines[1][:30]}\n{lines[2]}"), allow_rejects=True).accounts
    assert report.outcome.to_dict() == {1: "added", 3: "rejected", 4: "added"}
    assert report.rejects["reason"].tolist() == ["is not a whole JSON object"]


def test_json_keeps_the_digits_of_long_numbers(tmp_path):
    ids = ["123456789012345678901234", "123456789012345678901235"]
    assert read_sheet(write(tmp_path, "".join(f'{{"id": {each}}}\n' for each in ids))).cells[0].tolist() == ids


def test_rows_that_only_resemble_a_frame_are_data(tmp_path):
    assert len(read_sheet(write(tmp_path, "name,category,lat,lon\nShell,Fuel,45,10\nTotal,Fuel,45,10\n")).cells) == 2
    assert read_sheet(write(tmp_path, "wer,wen,wann\ndriver,passenger,2024-05-01\n")).headers == ["wer", "wen", "wann"]
    assert read_sheet(write(tmp_path, RIDES + "r6,cy,,2024-0")).ragged == {8: "r6,cy,,2024-0"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(RIDES.encode())[:-20], "cut short"),
        (lambda: archive(RIDES)[:-20], "cut short"),
        (lambda: random_rides(2).to_parquet()[:-20], "cut short"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "cut short"),
        (lambda: b'[{"ride_id": 1}, {"ride', "cut short"),
        (lambda: b"<html><table>", "not a text table"),
        (lambda: "é é é é é\n".encode() + b"caf\xe9", "line 2.*mixes encodings"),
        (lambda: RIDES.replace("van", '"van', 1).replace("cab", 'cab"', 1).encode(), "row 2: a quote is never closed"),
        (lambda: RIDES.replace("cab", '"cab', 1).encode(), "row 5: a quote is never closed"),
        (
            lambda: (RIDES + LINES[0].replace("rating,fare", "fare,rating") + LINES[1]).encode(),
            "row 8: a second header",
        ),
        (lambda: ",".join(["c"] * 2001).encode() + b"\n", "2,001 columns, and the limit is 2,000"),
        (lambda: RIDES.replace("cab", "x" * 1_000_001, 1).encode(), "row 5, column 'driver_car'.*1,000,000 characters"),
        (lambda: RIDES.replace("cab", "x" * 40_000_000, 1).encode(), "in one row.*1,000,000 characters"),
        (lambda: stray_cell(5, 16_000), "stray cell at WQK6"),
        (lambda: stray_cell(1_000_000, 1500), "stray cell at BES1000001"),
        (lambda: gzip.compress(bytes(3_000_000)), "too large"),
        (lambda: archive(bytes(3_000_000)), "too large"),
        (lambda: archive(archive(archive(archive(archive(RIDES))))), "packed over 3 times"),
    ],
)
def test_a_damaged_or_oversized_file_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(limits, "_ANY_RATIO_BELOW", 1_000_000)
    (tmp_path / "export").write_bytes(content())
    with pytest.raises(InputError, match=f"export.*{message}"):
        read_sheet(tmp_path / "export")


def test_a_workbook_that_excel_cut_short_is_refused_unless_the_next_sheet_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("ridegraph.ingest.readers.workbooks._EXCEL_ROWS", (4,))
    rides = random_rides(5)
    with pytest.raises(InputError, match=r"ends at Excel's last row.*as CSV"):
        read(workbook(tmp_path / "a.xlsx", Export=rides[:3]))
    assert len(read(workbook(tmp_path / "b.xlsx", Export=rides[:3], More=rides[3:])).table) == 5


@pytest.mark.slow
def test_no_sheet_that_holds_more_of_the_table_is_left_out(tmp_path):
    rides, drivers = random_rides(6), pd.DataFrame({"driver_id": ["d1"], "age": [40]})
    assert len(read(workbook(tmp_path / "a.xlsx", Rides=rides[:2], Drivers=drivers, June=rides[2:])).table) == 6
    headless = rides[3:].set_axis(rides.iloc[2].astype(str), axis=1)
    for more in (rides[2:].assign(tolls=1), headless):
        file = workbook(tmp_path / "b.xlsx", Rides=rides[:2], June=more)
        with pytest.raises(InputError, match=r"'June' may hold more rows of 'Rides'.*--sheet"):
            read(file)
        assert len(read(file, sheet="Rides").table) == 2


def test_a_sheet_that_is_named_for_another_table_is_not_read_with_this_one(tmp_path):
    drivers, passengers = (pd.DataFrame({"id": [person], "age": [40]}) for person in ("dan", "ann"))
    file = workbook(tmp_path / "a.xlsx", Drivers=drivers, Passengers=passengers)
    assert read_sheet(file, likely_tabs=["drivers"]).cells[0].tolist() == ["dan"]


def test_rides_above_the_header_are_not_skipped_as_titles(tmp_path):
    with pytest.raises(InputError, match="header is in row 2, below a row that looks like data"):
        read_sheet(write(tmp_path, "".join([LINES[1], LINES[0], *LINES[2:]])))

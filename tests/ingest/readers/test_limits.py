"""Small files that would fill the memory are refused quickly. They are read in a process with a cap on both."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from ridegraph.ingest.readers.files import read_sheet
from tests.samples import RIDES, random_rides

LONG = "x" * 900_000
READ_UNDER_A_CAP = """
import json, psutil, resource, sys, time
from pathlib import Path
from ridegraph import InputError
from ridegraph.ingest.readers.files import read_sheets

cap = psutil.Process().memory_info().data + 1_500_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for line in sys.stdin:
    started = time.process_time()
    try:
        said = f"read {len(read_sheets(Path(line.strip())))} tables"
    except InputError as error:
        said = str(error)
    print(json.dumps([said, time.process_time() - started]), flush=True)
"""


def parquet(column, **options):
    buffer = io.BytesIO()
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False} | options
    pq.write_table(pa.table({"note": column}), buffer, **options)
    return buffer.getvalue()


def repeated(times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [LONG])


def in_one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def with_deltas(column, path):
    return parquet(column, use_dictionary=False, column_encoding={path: "DELTA_BYTE_ARRAY"})


def views(times):
    """One long string many times over, held once."""
    return pa.concat_arrays([pa.array([LONG], pa.string_view())] * times)


def packed(start, line, size=95_000_000):
    block = gzip.compress(line * (size // 100 // len(line)))
    return gzip.compress(start) + block * 100


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def xlsx(cells):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        for name, value in {"A1": "ride_id", "B1": "note", **cells}.items():
            sheet.write(name, value)
    return buffer.getvalue()


def shared_string():
    with zipfile.ZipFile(io.BytesIO(xlsx({f"B{row}": "LONG" for row in range(2, 5000)}))) as book:
        return zipped({name: book.read(name).replace(b"LONG", LONG.encode()) for name in book.namelist()})


def repeated_ods_rows():
    cell = f'<table:table-cell office:value-type="string"><text:p>{LONG}</text:p></table:table-cell>'
    rows = f'<table:table-row table:number-rows-repeated="5000">{cell}</table:table-row>'
    content = f'<office:document-content><table:table table:name="a">{rows}</table:table></office:document-content>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


TOO_LARGE = {
    "a repeated string": lambda: parquet(repeated(10_000)),
    "a stored dictionary": lambda: parquet(repeated(10_000), store_schema=True),
    "a string repeated in a list": lambda: parquet(in_one_list(repeated(10_000))),
    "a string repeated in a struct": lambda: parquet(pa.StructArray.from_arrays([repeated(10_000)], ["text"])),
    "a number repeated in a list": lambda: parquet(in_one_list(pa.array(np.zeros(20_000_000, np.int8)))),
    "deltas": lambda: with_deltas(views(1000), "note"),
    "deltas in a list": lambda: with_deltas(in_one_list(views(1000)), "note.list.element"),
    "many files that each fit": lambda: zipped({f"{i}.parquet": parquet(repeated(60)) for i in range(100)}),
    "a shared string": shared_string,
    "repeated rows in ods": repeated_ods_rows,
    "empty lines": lambda: packed(RIDES.encode(), b"\n"),
    "empty lines, not packed": lambda: RIDES.encode() + b"\r" * 30_000_000,
    "empty lines under a wide header": lambda: ",".join(f"c{i}" for i in range(2000)).encode() + b"\n" * 1_000_000,
    "separators": lambda: packed(b"a,b,c\n", b",,\n"),
    "broken rows": lambda: packed(RIDES.encode() * 10, b"x,y\n", 6_000_000),
    "empty JSON lines": lambda: packed(b'{"a": 1}', b"\n"),
    "empty JSON objects": lambda: packed(b'{"a": 1}\n', b"{}\n"),
    "broken JSON lines": lambda: packed(b'{"a": 1}\n', b"x\n", 4_000_000),
    "a JSON list": lambda: packed(b'[{"a": 1}', b",1") + gzip.compress(b"]"),
}


@pytest.fixture(scope="module")
def refusal(tmp_path_factory):
    """Reads a file in the capped process, which is started again if a file has killed it."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    file, readers = tmp_path_factory.mktemp("limits") / "export", []

    def read(content):
        if not readers or readers[-1].poll() is not None:
            command = [sys.executable, "-c", READ_UNDER_A_CAP]
            readers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        file.write_bytes(content)
        print(file, file=readers[-1].stdin, flush=True)
        answer = readers[-1].stdout.readline()
        assert answer, f"the reader ended with {readers[-1].wait()}"
        said, seconds = json.loads(answer)
        assert seconds < 10
        return said

    yield read
    for reader in readers:
        reader.kill()
        reader.communicate()


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_small_file_that_would_fill_the_memory_is_refused(refusal, kind):
    assert "is too large" in refusal(TOO_LARGE[kind]())


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["DA1048576", "XFD1048576", "Z1048576", "A1048576", "XFD3"])
def test_a_stray_cell_is_named(refusal, cell):
    assert f"stray cell at {cell}," in refusal(xlsx({"A2": "r1", cell: "oops"}))


@pytest.mark.parametrize(
    "options",
    [
        {"row_group_size": 2},
        {"store_schema": False},
        {"use_dictionary": False, "column_encoding": {"ride_id": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_ordinary_parquet_of_every_text_type_is_read(tmp_path, options):
    columns = {
        "ride_id": pa.array(["r1", "r2", "r3"]),
        "large": pa.array(["a", None, "a"], pa.large_string()),
        "view": pa.array(["a", None, "a"], pa.string_view()),
        "label": pa.array(["a", None, "a"]).dictionary_encode(),
        "nothing": pa.array([None] * 3, pa.string()),
        "json": pa.array(['{"a": 1}'] * 3, pa.json_()),
        "tags": pa.array([["a", "b"], None, []]),
        "map": pa.array([[("k", "v")], None, []], pa.map_(pa.string(), pa.string())),
        "counts": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "a.b": pa.array([{"c": "x", "n": 1}, None, {"c": None, "n": 2}]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", **options)
    first = read_sheet(tmp_path / "a.parquet").cells.iloc[0].dropna().tolist()
    assert first == ["r1", "a", "a", "a", '{"a": 1}', "[a, b]", "{k=v}", "{k=1}", "x", "1"]


def test_the_million_empty_rows_that_excel_leaves_are_no_reason_to_refuse(tmp_path):
    rides = random_rides(3)
    empty = "," * (rides.shape[1] - 1) + "\n"
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((rides.to_csv(index=False) + empty * 1_048_572).encode(), 1))
    assert len(read_sheet(tmp_path / "a.csv.gz").cells) == 3

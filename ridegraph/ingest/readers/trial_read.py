"""Reading a file once in a process of its own, which is ended as soon as it takes too much memory.

This is for formats that can repeat a value without saying how large the result will be. The process runs this file as
a script, so it imports nothing of RideGraph's and starts quickly.
"""

import io
import subprocess
import sys
from contextlib import suppress
from typing import Literal

import psutil

_OUT_OF_MEMORY = 3  # an exit code
_PYTHON_ITSELF = 150_000_000  # bytes, with the reader's library
_POLL_SECONDS = 0.01


def fits_in_memory(kind: Literal["parquet", "workbook"], content: bytes, most_bytes: int, tab: str = "") -> bool:
    """Return whether `content` can be read in `most_bytes`. Damage is left for the real read to report.

    Of a workbook, the sheet named `tab` is read, or else every visible sheet.
    """
    ceiling = most_bytes + _PYTHON_ITSELF + 2 * len(content)
    command = [sys.executable, "-P", __file__, kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdin
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.writelines([tab.encode("unicode_escape"), b"\n", content])
            while child.poll() is None:
                with suppress(psutil.Error):
                    if psutil.Process(child.pid).memory_info().rss > ceiling:
                        return False
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        finally:
            child.kill()
    return child.returncode in (0, 1)  # a library that is denied memory aborts


def _read(kind: str, tab: str, content: bytes) -> object:
    if kind == "parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if tab:
        sheets = [sheet for sheet in sheets if sheet.name.strip().casefold() == tab.strip().casefold()]
    else:
        sheets = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [book.get_sheet_by_name(sheet.name) for sheet in sheets]


if __name__ == "__main__":
    try:
        _read(sys.argv[1], sys.stdin.buffer.readline().decode("unicode_escape").strip(), sys.stdin.buffer.read())
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)

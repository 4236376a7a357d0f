"""Turning a text file's bytes into UTF-8. It is read as UTF-8, UTF-16 or the encoding that the user named.

One call to charset-normalizer does the decoding, and no other encoding is ever tried. The rest of this module turns
down readings that are valid but wrong. The library's own best match is not enough: it takes some cp1252 files for
UTF-16, and reads damaged UTF-8 or a picture in whichever encoding was named.
"""

import codecs
import math
import re
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes
from charset_normalizer.constant import IANA_SUPPORTED
from charset_normalizer.utils import iana_name

from ridegraph.errors import InputError

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]
_OTHER_KIND_OF_FILE = re.compile(
    r"%PDF|.PNG\r|\s*<(?:\?xml|!doctype|html|table|meta)|\s*[^\n]*(?:[\x01-\x08\x0e-\x19]|\0{8})", re.IGNORECASE
)
_NUL_IN_FIRST_LINE = re.compile(r"\s*[^\n]*\0")
_CELLS_OR_ROWS = re.compile(r"[,;|\t]|[\r\n][^\0]|\A[ -~\r\n]*\Z")
_START = 1000  # how many characters show whether a text is a table


def check_encoding(name: str) -> str:
    """Return `name`, or refuse it if it names no text encoding."""
    _library_name(name)
    return name


def as_utf8(path: Path, content: bytes, encoding: str | None) -> bytes:
    """Return a text table as UTF-8 with line feeds and no byte order mark.

    `encoding` applies only to a file that is not UTF-8 or UTF-16.

    Raises:
        InputError: If the file is not a text table in any of these encodings.
    """
    # With no threshold, the library gives each allowed encoding in which the whole file is valid, however odd its text.
    # Its preemptive behaviour is off, or "charset=gbk" in a cell would have it read a UTF-8 file in the named gbk.
    allowed = [*_UNICODE, _library_name(encoding)] if encoding else _UNICODE
    readings = from_bytes(content, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    reading = next(filter(_is_a_table, sorted(readings, key=lambda reading: reading.encoding != "utf_8")), None)
    if reading is None or (reading.encoding not in _UNICODE and _is_damaged_utf8(content)):
        raise _refusal(path, content, encoding)
    utf8 = content if reading.encoding == "utf_8" else reading.output()
    return utf8.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _library_name(encoding: str) -> str:
    """Return charset-normalizer's name for an encoding, or refuse one that it does not have."""
    try:
        name = iana_name(codecs.lookup(encoding).name.removesuffix("-sig"), strict=False)
    except (LookupError, ValueError):
        name = ""
    if name not in IANA_SUPPORTED:
        raise InputError(f"--encoding {encoding!r} is not known. Give a name such as cp1252, gbk or cp1251.")
    return name


def _is_a_table(reading: CharsetMatch) -> bool:
    """Return whether a reading begins like a table.

    Being valid is not enough: almost any bytes are valid UTF-16, but only real UTF-16 gives separators or rows.
    """
    start = str(reading)[:_START]
    if _OTHER_KIND_OF_FILE.match(start) or _NUL_IN_FIRST_LINE.match(start):
        return False
    return reading.encoding in ("utf_8", "utf_16") or bool(_CELLS_OR_ROWS.search(start))


def _refusal(path: Path, content: bytes, encoding: str | None) -> InputError:
    """Return the error that says why a file cannot be decoded, with the first line that is not UTF-8."""
    if _OTHER_KIND_OF_FILE.match(content[:_START].decode(errors="replace")):
        return InputError(f"{path} is not a text table. Export it again as CSV, xlsx, Parquet or JSON lines.")
    text = content.decode(errors="replace")
    line = text.count("\n", 0, max(text.find("\ufffd"), 0)) + 1
    if _is_damaged_utf8(content):
        return InputError(
            f"{path}, line {line}: the file is UTF-8, but is damaged here or mixes encodings, which no --encoding "
            "can mend. Export it again as UTF-8."
        )
    return InputError(
        f"{path}, line {line}: the text is not {f'{encoding}, ' if encoding else ''}UTF-8 or UTF-16. Name its encoding "
        "with --encoding, or save it as UTF-8. Try --encoding cp1252 for most files from Excel, cp1251 for Cyrillic "
        "or gbk for Chinese."
    )


def _is_damaged_utf8(content: bytes) -> bool:
    """Return whether the file is UTF-8 with a few bad bytes, so that any other encoding would garble the rest."""
    text = content.decode(errors="replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", errors="ignore")) - bad
    return good > 4 * bad or content.startswith(codecs.BOM_UTF8)

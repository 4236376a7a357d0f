"""From a text file's bytes to UTF-8."""

import codecs
import re
from pathlib import Path

from ridegraph.errors import InputError

_MARKS = {  # UTF-32's first, since one of them begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NAMES = {"cp1252": "Windows-1252", "gb18030": "GBK"}
_NOT_A_TABLE = re.compile(rb"%PDF|\s*<(?:\?xml|!doctype|html|table|meta)|[^\n]{0,1000}[\x00-\x08\x0e-\x19]", re.I)
_SAMPLE = 2**20


def check_encoding(name: str) -> str:
    try:
        b"a\0\0\0".decode(name, errors="ignore")
    except (LookupError, ValueError):
        raise InputError(f"--encoding {name!r} is not known. Give a name such as cp1252, gbk or cp1251.") from None
    return name


def as_utf8(path: Path, content: bytes, encoding: str | None, warnings: list[str]) -> bytes:
    """With every line ending in a line feed. `encoding` is that of a file which is not Unicode."""
    unicode = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    if re.match(rb"(?:[^\0]\0){4}|(?:\0[^\0]){4}", content) and not unicode:
        unicode = "utf-16-le" if content[0] else "utf-16-be"
    if not unicode:
        _check_is_text(path, content)
    if unicode or not content.isascii():
        content = _decoded(path, content, unicode, encoding, warnings).encode()
        _check_is_text(path, content)
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _check_is_text(path: Path, content: bytes) -> None:
    if _NOT_A_TABLE.match(content):
        raise InputError(f"{path} is not a text table. Export it again as CSV, xlsx, Parquet or JSON lines.")


def _decoded(path: Path, content: bytes, unicode: str | None, encoding: str | None, warnings: list[str]) -> str:
    try:
        return content.decode(unicode or "utf-8")
    except UnicodeDecodeError as error:
        sample = content[max(content.rfind(b"\n", 0, error.start) - _SAMPLE // 2, 0) :][:_SAMPLE]
        if unicode or _is_mostly_utf8(sample):
            raise _undecodable(path, error, "It is damaged, or mixes encodings. Export it again as UTF-8.") from None
    chosen = encoding or ("gb18030" if _looks_chinese(sample) else "cp1252")
    try:
        text = content.decode(chosen)
    except UnicodeDecodeError as error:
        raise _undecodable(path, error, "Name its encoding with --encoding, or save it as UTF-8.") from None
    if not encoding and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", sample.decode(chosen, errors="ignore"))):
        warnings.append(
            f"{path} is not UTF-8, and was read as {_NAMES[chosen]}. If {word[0]!r} looks wrong, name its encoding "
            "with --encoding, or save it as UTF-8."
        )
    return text


def _is_mostly_utf8(sample: bytes) -> bool:
    text = sample.decode(errors="replace")
    return len(re.findall(r"[^\x00-\x7f\ufffd]", text)) > 4 * text.count("\ufffd")


def _looks_chinese(sample: bytes) -> bool:
    """GBK's high bytes come in runs, while an accent stands alone or, as in 'ação', in a pair inside a word.

    General detectors are not used: on a table with a few names in it they confuse these two encodings both ways.
    """
    runs = re.findall(rb"[\x80-\xff]{4,}|(?<![A-Za-z\x80-\xff])[\x80-\xff]{2,}", sample)
    return 2 * sum(map(len, runs)) > len(re.findall(rb"[\x80-\xff]", sample))


def _undecodable(path: Path, error: UnicodeDecodeError, remedy: str) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(f"{path}, line {line}: the text cannot be decoded. {remedy}")

"""Finding the files that the user named by path, folder or pattern, and unpacking them to the bytes of each table."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import Source, TableInMemory
from ridegraph.ingest.schema.limits import MemoryAllowance, check_size, most_unpacked

_TABLE = re.compile(r"\.(csv|tsv|tab|psv|txt|xlsx|xlsm|xlsb|xls|ods|parquet|pq|jsonl?|ndjson|zip|gz|bz2|xz)$", re.I)
_PROSE = re.compile(r"(readme|licen[cs]e)\b", re.I)
_HIDDEN = (".", "~$", "__MACOSX", "_SUCCESS", "_temporary", "lost+found")  # Excel's, Spark's and disks' own
_PACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_MAX_DEPTH = 3


def find_files(named: Sequence[Source], warnings: list[str]) -> list[Source]:
    """Return the files to read: for a folder, the tables in and below it, and for a pattern, its matches.

    Each folder's or pattern's files are sorted by `in_order`. Files that are skipped are noted in `warnings`. A table
    in memory stands for itself.

    Raises:
        InputError: If nothing is named, a pattern matches nothing or a folder holds no table.
    """
    if not named:
        raise InputError("There is nothing to load. Name one file or more.")
    files: list[Source] = []
    for given in named:
        if isinstance(given, TableInMemory):
            files.append(given)
            continue
        path = given.expanduser()
        matches = [path]
        if not path.exists() and re.search(r"[*?[]", str(path)):
            matches = in_order(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"{path} does not exist, and matches no file. Check the path.")
        found = (_tables(match, walk(match), warnings) if match.is_dir() else [match] for match in matches)
        files += list(dict.fromkeys(file for group in found for file in group))
    return files


def read_contents(path: Path, warnings: list[str]) -> Iterator[tuple[Path, bytes, MemoryAllowance]]:
    """Yield the name and unpacked bytes of each table in a file, with the memory allowance that they share.

    A table in an archive is named like a.zip/member.csv. Members that are skipped are noted in `warnings`.
    """
    check_size(path, path.stat().st_size)
    content = path.read_bytes()
    allowance = MemoryAllowance(len(content))
    for name, table in _unpacked(path, content, warnings, most_unpacked(len(content)), 0):
        yield name, table, allowance


def _unpacked(path: Path, content: bytes, warnings: list[str], limit: int, depth: int) -> Iterator[tuple[Path, bytes]]:
    """Yield the tables inside `content`, unpacking it to at most `limit` bytes. A workbook stays packed."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{path} is packed over {_MAX_DEPTH} times. Unpack it, and load the files in it.")
    opener = next((opener for magic, opener in _PACKERS.items() if re.match(magic, content)), None)
    if opener:
        unpacked = io.BytesIO()
        with opener(io.BytesIO(content)) as stream:
            while block := stream.read(2**22):
                unpacked.write(block)
                check_size(path, unpacked.tell(), limit)
        yield from _unpacked(path, unpacked.getvalue(), warnings, limit, depth + 1)
    elif content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            total = sum(member.file_size for member in archive.infolist())
            check_size(path, total, limit)
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                yield path, content
                return
            members = _members(path, archive)
            for name in members if len(members) == 1 else _tables(path, members, warnings):
                share = limit * members[name].file_size // max(total, 1)  # so that inner archives obey it together
                yield from _unpacked(name, archive.read(members[name]), warnings, max(share, 1), depth + 1)
    else:
        yield path, content


def _members(path: Path, archive: zipfile.ZipFile) -> dict[Path, zipfile.ZipInfo]:
    """Return an archive's files that are not hidden, by their names below `path`."""
    members: dict[Path, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        parts = [part for part in member.filename.split("/") if part not in ("", ".", "..")]
        if member.is_dir() or any(part.startswith(_HIDDEN) for part in parts):
            continue
        if member.flag_bits & 1:
            raise InputError(f"{path} needs a password. Unpack it, and load the files in it.")
        if members.setdefault(path.joinpath(*parts), member) is not member:
            raise InputError(f"{path} holds two files named {member.filename!r}. Unpack it, and rename one.")
    return members


def walk(folder: Path, unreadable: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield the files in and below a folder, except hidden ones and those in a workspace.

    A folder that cannot be listed is passed to `unreadable`. Without that callback, its OSError is raised.
    """
    try:
        is_workspace = (folder / "manifest.json").exists() and (folder / "record").is_dir()
        entries = [] if is_workspace else list(folder.iterdir())  # a workspace's own tables are no input
    except OSError:
        if not unreadable:
            raise
        unreadable(folder)
        return
    for entry in entries:
        if not entry.name.startswith(_HIDDEN):
            yield from walk(entry, unreadable) if not entry.is_symlink() and entry.is_dir() else [entry]


def is_named_like_a_table(file: Path) -> bool:
    """Return whether a file has the extension of a table or an archive, and is no README or licence."""
    return bool(_TABLE.search(file.name) and not _PROSE.match(file.name))


def _tables(holder: Path, files: Iterable[Path], warnings: list[str]) -> list[Path]:
    """Return those files of a folder or archive that are named like tables, in order, and warn of the rest."""
    is_table = {file: is_named_like_a_table(file) for file in in_order(files)}
    if not any(is_table.values()):
        raise InputError(f"{holder} holds no CSV, workbook, Parquet or JSON lines file. Name the files themselves.")
    if others := [file.name for file in is_table if not is_table[file]]:
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
        warnings.append(f"{holder}: skipped {listed}, not named like a table.")
    return [file for file in is_table if is_table[file]]


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sort paths with numbers compared by value, so that day-10 follows day-2: a later file's values win."""
    return sorted(paths, key=lambda path: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path)))

"""How large a file may be. Each limit is far above real use, and is checked before the memory is spent."""

from pathlib import Path

from ridegraph.errors import InputError

MAX_BYTES = 4_000_000_000  # of one file, unpacked
MAX_COLUMNS = 2_000
MAX_CELL = 1_000_000  # characters
_MAX_RATIO = 200  # tables pack 5 to 30 times
_ANY_RATIO_BELOW = 100_000_000


def most_unpacked(packed: int) -> int:
    return min(MAX_BYTES, max(_ANY_RATIO_BELOW, _MAX_RATIO * packed))


def check_size(path: Path, size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(
            f"{path} is too large: unpacked, it passes the limit of {limit / 1e6:,.0f} MB for such a file. "
            "Split it into several files, such as one for each month."
        )


def check_columns(path: Path, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Export only the columns that you need."
        )


def long_cell(path: Path, where: str) -> InputError:
    return InputError(
        f"{path}, {where}: a cell passes the limit of {MAX_CELL:,} characters. Shorten it, or look for a quote that "
        "is never closed."
    )

"""How large a file may be. Each limit is far above real use, and is checked before the memory is spent."""

from pathlib import Path

from ridegraph.errors import InputError

MAX_BYTES = 4_000_000_000  # of one file, unpacked
MAX_COLUMNS = 2_000
MAX_CELL = 1_000_000  # characters
BROKEN_ROW_BYTES = 1_000  # in memory, for a row that cannot be split into cells and must be reported
_MAX_RATIO = 200  # tables pack 5 to 30 times
_ANY_RATIO_BELOW = 100_000_000
_LEAST_ALLOWANCE = 300_000_000  # bytes of memory, however small the file
_ROW_BYTES, _CELL_BYTES = 64, 8  # in memory, even if they are empty
_TEXT_RATIO = 20  # rows and cells that hold something take less than this many times their text


class MemoryAllowance:
    """The memory that the tables of one file may take together.

    A file can hold millions of empty rows, or one value millions of times, in a few bytes. So each reader works out
    what its table will take, and spends that here before it builds the table.

    Attributes:
        left: The bytes not yet spent. It starts at `ratio` times the file's size, or 300 MB if that is more.
    """

    def __init__(self, file_bytes: int, ratio: int = _MAX_RATIO) -> None:
        self._whole = self.left = max(_LEAST_ALLOWANCE, ratio * file_bytes)

    def spend(self, path: Path, size: int) -> None:
        """Take `size` bytes from the allowance, and refuse the file if that overdraws it."""
        self.left -= size
        if self.left < 0:
            raise self.refusal(path)

    def spend_on_cells(self, path: Path, rows: int, cells: int, *, text_bytes: int | None = None) -> None:
        """Spend what this many rows and cells take even when they are empty.

        For a text file, give its length as `text_bytes`: its rows must also be in proportion to that.
        """
        size = _ROW_BYTES * rows + _CELL_BYTES * cells
        if text_bytes is not None:
            MemoryAllowance(text_bytes, _TEXT_RATIO).spend(path, size)
        self.spend(path, size)

    def refusal(self, path: Path) -> InputError:
        """Return the error for a file that would overdraw the allowance."""
        return InputError(
            f"{path} is too large: its rows would take more memory than the limit of {self._whole / 1e6:,.0f} MB for "
            "a file of its size. Remove its empty rows and any long text that it repeats, or split it up."
        )


def most_unpacked(packed: int) -> int:
    """Return the most bytes that a file of `packed` bytes may unpack to."""
    return min(MAX_BYTES, max(_ANY_RATIO_BELOW, _MAX_RATIO * packed))


def check_size(path: Path, size: int, limit: int | None = None) -> None:
    """Refuse a file whose unpacked `size` is over `limit` bytes, which is `MAX_BYTES` by default."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(
            f"{path} is too large: unpacked, it passes the limit of {limit / 1e6:,.0f} MB for such a file. "
            "Split it into several files, such as one for each month."
        )


def check_columns(path: Path, count: int) -> None:
    """Refuse a file with more than `MAX_COLUMNS` columns."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Export only the columns that you need."
        )


def long_cell(path: Path, where: str) -> InputError:
    """Return the error for a cell of over `MAX_CELL` characters. `where` gives its place, such as "row 5"."""
    return InputError(
        f"{path}, {where}: a cell passes the limit of {MAX_CELL:,} characters. Shorten it, or look for a quote that "
        "is never closed."
    )

"""Where a command's table goes. Every command imports this, so it imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ridegraph.warehouse.tables import SqlTable


@dataclass(frozen=True)
class Destination:
    """The file of `--out`, the table of `--out-sql`, or both. As text, it names them and holds no password."""

    file: Path | None = None
    table: "SqlTable | None" = None

    def __str__(self) -> str:
        return " and ".join(str(place) for place in (self.file, self.table) if place)

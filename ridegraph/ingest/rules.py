"""How a workspace reads its files. The rules are remembered, so that tomorrow's export needs no flags."""

import re
import unicodedata
from typing import Literal, Self

from pydantic import BaseModel

from ridegraph.errors import InputError

DateOrder = Literal["dmy", "mdy"]

_FEEDBACK = re.compile(
    r"(?<!ope)rating|score|feedback|(^|_)(stars?|tips?|tipamount|tipped|gratuity|comments?|reviews?|complaint|complained|refund(ed)?"
    r"|nps|csat|thumbs|satisfaction)(_|$)"
)


class ColumnRules(BaseModel):
    """One table's rules. Columns go by their `plain_name`."""

    fields: dict[str, str] = {}  # column to field
    ignored: list[str] = []
    factors: list[str] = []  # used as factors whatever they look like

    def holds_back(self, column: str) -> bool:
        """Whether a column of rides looks like feedback given after the ride, which would leak the rating."""
        return bool(_FEEDBACK.search(column)) and column not in self.factors


class ReadingRules(BaseModel):
    timezone: str | None = None
    source_timezone: str | None = None
    date_order: DateOrder | None = None
    tables: dict[str, ColumnRules] = {}

    @property
    def zone(self) -> str:
        """The zone of stored times. With none given they are taken as written, and UTC keeps them so."""
        return self.timezone or "UTC"

    def columns(self, table: str) -> ColumnRules:
        return self.tables.get(table, ColumnRules())

    def with_columns(self, table: str, columns: ColumnRules) -> Self:
        return self.model_copy(update={"tables": self.tables | {table: columns}})

    def with_date_order(self, order: str | None) -> Self:
        if order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order {order!r} is not known. Use dmy or mdy.")
        return self.model_copy(update={"date_order": order or self.date_order})


def plain_name(header: str) -> str:
    """A header in lower case, with one underscore between its words, camelCase ones included."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")

"""How a workspace reads its files. The rules are remembered, so that tomorrow's export needs no flags."""

import re
import unicodedata
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel

from ridegraph.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]
PointOrder = Literal["lat-lon", "lon-lat"]

_FEEDBACK = re.compile(
    r"(?<!ope)(?<!mig)(?<!gene)rating|score|feedback|satisf|thumbs|reputa|stars(?!t)|(?<![a-z])star(?![a-z])"
    r"|(avg|average|mean|one|five)star(?!t)"
    r"|(^|_)(tips?|tipamount|tipped|gratuity|comments?|reviews?|complaints?|complained|compliments?|refund(s|ed)?"
    r"|nps|csat|rated|(un)?happy|(dis)?likes|(up|down)votes|nota_m[eé]dia|sterne)(_|$)"
    r"|calificaci|valoraci|puntuaci|puntaje|estrell?as|avalia|bewertung|propina|gorjeta|评分|评价|评级|星级|好评|差评|小费"
)


class ColumnRules(BaseModel):
    """How one table's columns are read. Columns go by their `plain_name`.

    Attributes:
        fields: The field that each column was mapped to. A time that is spread over several columns has their names
            joined, as in "day+clock".
        ignored: The columns that are left out.
        factors: The columns that are used as factors whatever they look like.
        scales: The lowest and highest rating, by column.
        cancelled: The statuses, in lower case, that the user said mean that no ride took place.
        completed: Those that the user said mean that it did.
        decimal: The decimal mark of numbers such as 1,234, which either mark could explain.
        point_order: Whether latitude or longitude comes first in a column that holds both.
        encoding: The encoding of text files that are not UTF-8 or UTF-16.
        sheet: The workbook sheet that the user chose.
    """

    fields: dict[str, str] = {}
    ignored: list[str] = []
    factors: list[str] = []
    scales: dict[str, tuple[float, float]] = {}
    cancelled: list[str] = []
    completed: list[str] = []
    decimal: Decimal | None = None
    point_order: PointOrder | None = None
    encoding: str | None = None
    sheet: str | None = None

    def holds_back(self, column: str) -> bool:
        """Return whether a column is kept from the models, as feedback on rides that would leak the rating."""
        return bool(_FEEDBACK.search(column)) and column not in self.factors


class ReadingRules(BaseModel):
    """All that a workspace remembers about reading its files.

    Attributes:
        timezone: The city's time zone, in which times are stored.
        source_timezone: The zone of times that state no offset, if it is not the city's.
        date_order: The date order for a kind of export that has none of its own yet.
        date_orders: The date order of each kind of export. A kind is a table with the names of its time columns.
        unsteady: The kinds of export that have come in both orders.
        tables: The rules for each table's columns, by its name.
    """

    timezone: str | None = None
    source_timezone: str | None = None
    date_order: DateOrder | None = None
    date_orders: dict[str, DateOrder] = {}
    unsteady: list[str] = []
    tables: dict[str, ColumnRules] = {}

    @property
    def zone(self) -> str:
        """The zone of stored times. With none given they are taken as written, and UTC keeps them so."""
        return self.timezone or "UTC"

    def columns(self, table: str) -> ColumnRules:
        """Return a table's column rules, which are empty if none are remembered."""
        return self.tables.get(table, ColumnRules())

    def with_columns(self, table: str, columns: ColumnRules) -> Self:
        """Return a copy in which one table's column rules are replaced."""
        return self.model_copy(update={"tables": self.tables | {table: columns}})


def one_of(value: str | None, choices: Any, flag: str) -> Any:
    """Return a flag's value, or refuse it if it is neither None nor a member of the Literal type `choices`."""
    if value is not None and value not in get_args(choices):
        raise InputError(f"{flag} {value!r} is not known. Use {' or '.join(get_args(choices))}.")
    return value


def plain_name(header: str) -> str:
    """Return a header in lower case, with one underscore between its words, camelCase ones included."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def letters(header: str) -> str:
    """Return a header's letters and digits, in lower case and unaccented, as the known spellings are written."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", header).casefold())

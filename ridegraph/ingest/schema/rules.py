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
    """One table's rules. Columns go by their `plain_name`."""

    fields: dict[str, str] = {}  # column to field; "day+clock" for a time that is spread over several
    ignored: list[str] = []
    factors: list[str] = []  # used as factors whatever they look like
    scales: dict[str, tuple[float, float]] = {}  # the lowest and highest rating, by column
    cancelled: list[str] = []  # statuses, in lower case
    completed: list[str] = []  # the same
    decimal: Decimal | None = None  # for numbers such as 1,234, which either mark could explain
    point_order: PointOrder | None = None
    encoding: str | None = None  # of text that is not Unicode
    sheet: str | None = None

    def holds_back(self, column: str) -> bool:
        """Whether a column of rides or profiles looks like feedback on rides, which would leak the rating."""
        return bool(_FEEDBACK.search(column)) and column not in self.factors


class ReadingRules(BaseModel):
    timezone: str | None = None
    source_timezone: str | None = None
    date_order: DateOrder | None = None  # for a kind of export that has none of its own yet
    date_orders: dict[str, DateOrder] = {}  # by kind of export: its table and time columns
    unsteady: list[str] = []  # kinds of export that have come in both orders
    tables: dict[str, ColumnRules] = {}

    @property
    def zone(self) -> str:
        """The zone of stored times. With none given they are taken as written, and UTC keeps them so."""
        return self.timezone or "UTC"

    def columns(self, table: str) -> ColumnRules:
        return self.tables.get(table, ColumnRules())

    def with_columns(self, table: str, columns: ColumnRules) -> Self:
        return self.model_copy(update={"tables": self.tables | {table: columns}})


def one_of(value: str | None, choices: Any, flag: str) -> Any:
    """A flag's value, checked against a Literal."""
    if value is not None and value not in get_args(choices):
        raise InputError(f"{flag} {value!r} is not known. Use {' or '.join(get_args(choices))}.")
    return value


def plain_name(header: str) -> str:
    """A header in lower case, with one underscore between its words, camelCase ones included."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def letters(header: str) -> str:
    """Only a header's letters and digits, without accents: what the known spellings are matched against."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", header).casefold())

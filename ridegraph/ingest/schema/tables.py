"""The input tables: their fields, keys and the header spellings that are recognised."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.schema.rules import letters

# A "date" is a time for which a day alone will do.
FieldKind = Literal["id", "text", "time", "date", "lat", "lon", "path", "number", "rating"]
FACTOR = "f_"  # in a stored table, starts the name of every column that is not a field
RATING_INPUTS = ("rides", "drivers", "passengers")  # the tables whose extra columns become factors


@dataclass(frozen=True)
class Field:
    """A column that RideGraph knows the meaning of.

    Attributes:
        kind: How its cells are read.
        spellings: Regular expressions for the `letters` of its usual headers, the likeliest first.
        pairs: For a latitude, the same for a column that holds it together with its longitude.
    """

    kind: FieldKind
    spellings: tuple[str, ...] = ()
    pairs: str | None = None


@dataclass(frozen=True)
class Table:
    """The schema of one input table.

    Attributes:
        name: The name that `--table` takes.
        fields: Its fields, by their stored names. A file's other columns are stored with the prefix `FACTOR`.
        key: The fields that identify a row. Rows with the same key are merged.
        required: Groups of fields. A new row needs a value in at least one field of each group.
        order: The fields that stored rows are sorted by, so that the order of loading leaves no trace.
    """

    name: str
    fields: dict[str, Field]
    key: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]
    order: tuple[str, ...]

    @property
    def touched_by(self) -> str:
        """The field of the key by which a load finds the stored rows that it may change. It is never missing."""
        return "at" if "at" in self.key and "ride_id" not in self.key else self.key[0]

    @property
    def times(self) -> list[str]:
        """The names of the fields that hold times or dates."""
        return [name for name, field in self.fields.items() if field.kind in ("time", "date")]

    @property
    def places(self) -> list[tuple[str, str]]:
        """The name of each latitude field, paired with that of its longitude."""
        return [(name, name.removesuffix("lat") + "lon") for name, field in self.fields.items() if field.kind == "lat"]

    def empty(self, zone: str) -> pd.DataFrame:
        """Return a frame with no rows and a typed column for each field. Its times are in `zone`."""
        return _empty(tuple((name, field.kind) for name, field in self.fields.items()), zone).copy(deep=False)


class StoredColumns(Protocol):
    """The stored table as the checks of a load read it: a frame, or a table on the disk that reads like one."""

    @property
    def empty(self) -> bool:
        """Whether it has no rows."""

    def __contains__(self, column: str, /) -> bool: ...

    def __getitem__(self, columns: str | list[str], /) -> Any: ...


@cache
def _empty(kinds: tuple[tuple[str, FieldKind], ...], zone: str) -> pd.DataFrame:
    dtypes = dict.fromkeys(("time", "date"), f"datetime64[us, {zone}]") | dict.fromkeys(("id", "text", "path"), "str")
    return pd.DataFrame({name: pd.Series(dtype=dtypes.get(kind, "float64")) for name, kind in kinds})


_ID = "(id|uuid|key|no|number|ref|编号|号)"
_WHEN = "(at|on|time|datetime|dateandtime|timestamp|ts|date|dt)(utc|gmt|local)?"
START = (  # how a header speaks of the start of a trip
    "(trip|ride|tpep|lpep)?(start|started|starting|pickup|pickedup|pick|origin|orig|from|begin|departure|depart|pu"
    "|source|src|origen|origem|inicio|上车|起点|出发|开始)(trip|ride)?"
)
END = (  # and of its end
    "(trip|ride|tpep|lpep)?(end|ended|ending|dropoff|droppedoff|drop|destination|dest|to|finish|finished|arrival|do|dst"
    "|destino|fin|fim|下车|终点|目的地|结束)(trip|ride)?"
)
_AXIS = "(centroid|location|loc|point|gps|位置)?({})(deg|degrees|wgs84)?"
_LAT, _LON = _AXIS.format("lat|latitude|latitud|纬度"), _AXIS.format("lon|lng|long|longitude|longitud|经度")
_PAIR = (
    "(centroid)?(location|loc|point|position|coordinates?|coords?|geom|geometry|geo|gps|wkt|坐标|经纬度"
    "|lat(itude)?(lon|lng|long|longitude)|(lon|lng|long|longitude)lat(itude)?){1,2}"
)
_MONEY = "(usd|eur|gbp|inr|cny|rmb|jpy|pen|brl|mxn|cop|clp|cad|aud|aed|idr|ngn|kes|zar|local|元)?"
PLAIN_TIME = f"(created|updated)?{_WHEN}|fecha|hora|datum|uhrzeit|时间|日期"  # says nothing of what happened then


def _id_spellings(*words: str) -> tuple[str, ...]:
    """Return, for each pattern of words for a person, the pattern of headers for that person's id."""
    return tuple(f"({word}){_ID}?|id({word})" for word in words)


def _time_and_place(side: str, *other_times: str) -> tuple[Field, Field, Field]:
    """Return the time, latitude and longitude fields of one `side` of a trip, which is `START` or `END`."""
    time = f"{side}({_WHEN}|(计费)?时间|日期)|(time|date|datetime|fecha|hora|fechahora|data|datahora)(de)?{side}"
    return (
        Field("time", (time, *other_times)),
        Field("lat", (side + _LAT, _LAT + side), pairs=f"{side}({_PAIR})?"),
        Field("lon", (side + _LON, _LON + side)),
    )


_TRIP_ID = f"(ride|trip|journey){_ID}|id(ride|trip|viaje|viagem|corrida)"
_RIDE_ID = Field("id", (_TRIP_ID, f"(order|booking|request|订单|行程){_ID}", "ride|trip", "id"))
_PASSENGER_ID = Field(
    "id", _id_spellings("passenger|pasajero|passageiro|乘客", "rider", "user|customer|client|usuario|cliente|用户")
)
_DRIVER_WORDS = _id_spellings("driver|conductor|motorista|司机", "captain|chauffeur")
_DRIVER_ID = Field("id", (*_DRIVER_WORDS, f"(taxi|cab){_ID}", "hacklicense", "medallion"))
_AT = Field(
    "time", (f"{_WHEN}|fecha|hora|时间|日期", f"(stop|query|search|visit|visited|searched|recorded|observed){_WHEN}")
)
_DAY = Field("date", _AT.spellings)
_POINT = {"lat": Field("lat", (_LAT,), pairs=_PAIR), "lon": Field("lon", (_LON,))}
_CATEGORY = Field("text", ("(poi|venue|place)(category|type)", "type|tag"))
_POI_ID = Field("id", (f"(poi|venue|place){_ID}",))
_REQUESTED_AT = Field(
    "time", (f"(request|requested|booked|booking|ordered|order|created){_WHEN}|(下单|发单|呼叫)时间", "bookingcreated")
)
_START_AT, _START_LAT, _START_LON = _time_and_place(
    START,
    "(trip|ride)?(timestamp|datetime)(utc|gmt|local)?",
    f"(trip|ride|service)?{_WHEN}|fecha|hora|datum|uhrzeit|时间|日期",
)
_END_AT, _END_LAT, _END_LON = _time_and_place(END, f"(completed|completion){_WHEN}")


def _profile_table(entity: str, identity: Field) -> Table:
    """Return the table of drivers' or passengers' profiles, which has a row for each person and date."""
    person = f"{entity}_id"
    as_of = Field("date", (f"(asof|snapshot|updated){_WHEN}",))
    fields = {person: Field("id", (*identity.spellings, "id")), "as_of": as_of}
    return Table(f"{entity}s", fields, key=(person, "as_of"), required=((person,), ("as_of",)), order=(person, "as_of"))


_QUERY_FIELDS = {
    "passenger_id": _PASSENGER_ID,
    "at": _AT,
    "category": _CATEGORY,
    "poi_id": _POI_ID,
    "text": Field("text", ("(query|search)(text)?",)),
    **_POINT,
    "dest_lat": _END_LAT,
    "dest_lon": _END_LON,
}
_TABLES = (
    Table(
        "rides",
        {
            "ride_id": _RIDE_ID,
            "passenger_id": _PASSENGER_ID,
            "driver_id": _DRIVER_ID,
            "requested_at": _REQUESTED_AT,
            "start_at": _START_AT,
            "end_at": _END_AT,
            "start_lat": _START_LAT,
            "start_lon": _START_LON,
            "end_lat": _END_LAT,
            "end_lon": _END_LON,
            "path": Field("path", ("polyline|trajectory|轨迹",)),
            "status": Field(
                "text", ("(ride|trip|order|triporder|tripororder|booking|request|end)(status|state)|(订单)?状态",)
            ),
            "rating": Field("rating", ("(ride|trip|star)?rating(15|1to5|stars)?|stars?", "ratinggiven")),
            "rated_at": Field("time", (f"(rated|rating){_WHEN}",)),
            "fare": Field(
                "number",
                (f"(fare|fareamount|totalfare|price|tarifa|precio|车费){_MONEY}", f"(amount|cost|金额){_MONEY}"),
            ),
            "discount": Field("number", (f"(discount|(discount|coupon|promo)(amount|value)){_MONEY}",)),
        },
        key=("ride_id", "passenger_id"),
        required=(("passenger_id", "driver_id"), ("start_at",), ("start_lat",), ("start_lon",)),
        order=("start_at", "ride_id", "passenger_id"),
    ),
    Table(
        "stops",
        {"ride_id": _RIDE_ID, "at": _AT, **_POINT},
        key=("ride_id", "at"),
        required=(("ride_id",), ("at",), ("lat",), ("lon",)),
        order=("ride_id", "at"),
    ),
    _profile_table("driver", _DRIVER_ID),
    _profile_table("passenger", _PASSENGER_ID),
    Table(
        "queries",
        _QUERY_FIELDS,
        key=tuple(_QUERY_FIELDS),
        required=(("passenger_id",), ("at",), ("category", "poi_id", "text")),
        order=tuple(_QUERY_FIELDS),
    ),
    Table(
        "pois",
        {"poi_id": Field("id", (*_POI_ID.spellings, "id")), "name": Field("text"), "category": _CATEGORY, **_POINT},
        key=("poi_id",),
        required=(("category",), ("poi_id", "name")),
        order=("poi_id",),
    ),
    Table(
        "visits",
        {"passenger_id": _PASSENGER_ID, "at": _DAY, "category": _CATEGORY, "count": Field("number", ("visits",))},
        key=("passenger_id", "at", "category"),
        required=(("passenger_id",), ("at",), ("category",)),
        order=("passenger_id", "at", "category"),
    ),
    Table(
        "weather",
        {
            "at": _DAY,
            "area": Field("text", ("district|zone",)),
            "condition": Field("text", ("weather|conditions",)),
            "temperature": Field("number", ("temp",)),
        },
        key=("at", "area"),
        required=(("at",),),
        order=("at", "area"),
    ),
)
TABLES = {table.name: table for table in _TABLES}

_FIELDS = [(name, field) for table in _TABLES for name, field in table.fields.items()]
_SPELLINGS = {spelling for name, field in _FIELDS for spelling in (letters(name), *field.spellings)}
_KNOWN = re.compile("|".join(f"(?:{spelling})" for spelling in _SPELLINGS))


def is_known_header(header: str) -> bool:
    """Return whether a header is a usual spelling of any table's field."""
    return len(header) < 60 and bool(_KNOWN.fullmatch(letters(header)))


def table_named(name: str) -> Table:
    """Return the table that `--table` names, or refuse the name if there is none."""
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. Choose --table from {', '.join(TABLES)}.")
    return TABLES[name]

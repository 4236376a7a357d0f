"""The input tables: their fields, keys and the header spellings that are recognised."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ridegraph.errors import InputError

# A "date" is a time for which a day alone will do.
Kind = Literal["id", "text", "time", "date", "lat", "lon", "path", "number", "rating"]
FACTOR = "f_"  # in a stored table, starts the name of every column that is not a field


@dataclass(frozen=True)
class Field:
    kind: Kind
    spellings: tuple[str, ...] = ()  # regular expressions for a header's letters and digits, the likeliest first


@dataclass(frozen=True)
class Table:
    name: str
    fields: dict[str, Field]
    key: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]  # a new row needs one field of each group
    order: tuple[str, ...]  # stored rows are sorted by these, so that the order of loading leaves no trace

    def empty(self, zone: str) -> pd.DataFrame:
        return pd.DataFrame({name: pd.Series(dtype=dtype(field.kind, zone)) for name, field in self.fields.items()})


def dtype(kind: Kind, zone: str) -> str:
    if kind in ("time", "date"):
        return f"datetime64[us, {zone}]"
    return "str" if kind in ("id", "text", "path") else "float64"


_ID = "(id|uuid|key|no|number|ref)"
_WHEN = "(at|on|time|datetime|timestamp|ts|date)(utc|local)?"
_START = "(trip|ride|tpep|lpep)?(start|started|starting|pickup|pickedup|origin|from|begin|departure|pu)"
_END = "(trip|ride|tpep|lpep)?(end|ended|ending|dropoff|droppedoff|drop|destination|dest|to|finish|finished|arrival|do)"
_LAT, _LON = "(centroid|location)?(lat|latitude)", "(centroid|location)?(lon|lng|long|longitude)"

_RIDE_ID = Field("id", (f"(ride|trip|journey){_ID}", f"(order|booking|request){_ID}", "ride|trip", "id"))
_PASSENGER_ID = Field("id", (f"(passenger|rider){_ID}?", f"(user|customer|client){_ID}?"))
_DRIVER_ID = Field("id", (f"driver{_ID}?", f"(taxi|cab){_ID}", "hacklicense|medallion"))
_AT = Field("time", (_WHEN, f"(stop|query|visit|visited|searched|recorded|observed){_WHEN}"))
_DAY = Field("date", _AT.spellings)
_POINT = {"lat": Field("lat", (_LAT,)), "lon": Field("lon", (_LON,))}
_CATEGORY = Field("text", ("(poi|venue|place)(category|type)", "type|tag"))
_POI_ID = Field("id", (f"(poi|venue|place){_ID}",))


def _profile(entity: str, identity: Field) -> Table:
    key = (f"{entity}_id", "as_of")
    fields = {
        key[0]: Field("id", (*identity.spellings, "id")),
        "as_of": Field("date", (f"(asof|snapshot|updated){_WHEN}",)),
    }
    return Table(f"{entity}s", fields, key, required=(key[:1], key[1:]), order=key)


_QUERY_FIELDS = {
    "passenger_id": _PASSENGER_ID,
    "at": _AT,
    "category": _CATEGORY,
    "poi_id": _POI_ID,
    "text": Field("text", ("(query|search)(text)?",)),
    **_POINT,
    "dest_lat": Field("lat", (_END + _LAT,)),
    "dest_lon": Field("lon", (_END + _LON,)),
}
_TABLES = (
    Table(
        "rides",
        {
            "ride_id": _RIDE_ID,
            "passenger_id": _PASSENGER_ID,
            "driver_id": _DRIVER_ID,
            "requested_at": Field(
                "time", (f"(request|requested|booked|booking|ordered|order|created){_WHEN}", "bookingcreated")
            ),
            "start_at": Field("time", (_START + _WHEN, "timestamp|datetime")),
            "end_at": Field("time", (_END + _WHEN, f"(completed|completion){_WHEN}")),
            "start_lat": Field("lat", (_START + _LAT, _LAT + _START)),
            "start_lon": Field("lon", (_START + _LON, _LON + _START)),
            "end_lat": Field("lat", (_END + _LAT, _LAT + _END)),
            "end_lon": Field("lon", (_END + _LON, _LON + _END)),
            "path": Field("path", ("polyline|trajectory",)),
            "status": Field("text", ("(ride|trip|order|booking|end)(status|state)",)),
            "rating": Field("rating", ("(ride|trip|star)rating|stars?", "ratinggiven")),
            "rated_at": Field("time", (f"(rated|rating){_WHEN}",)),
            "fare": Field("number", ("fareamount|totalfare|price", "amount|cost")),
            "discount": Field("number", ("(discount|coupon|promo)(amount|value)",)),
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
    _profile("driver", _DRIVER_ID),
    _profile("passenger", _PASSENGER_ID),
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


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. Choose --table from {', '.join(TABLES)}.")
    return TABLES[name]

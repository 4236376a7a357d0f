"""Spelling Neo4j's times and durations in a way that Ladybug reads alike."""

import re

from graph.query.embedded.refusal import unavailable
from graph.query.syntax import Syntax
from graph.query.values import TEMPORAL, TIMES, UNKNOWN, Values

_TIME = "CAST({0} AS TIMESTAMP)"
_FIELDS = {
    **{
        field: f"date_part('{field}', {{0}})"
        for field in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
    },
    "dayOfWeek": "((date_part('dow', {0}) + 6) % 7 + 1)",  # from Monday as 1, and not from Sunday as 0
}
_MILLISECONDS = "(to_epoch_ms(CAST({1} AS TIMESTAMP)) - to_epoch_ms(CAST({0} AS TIMESTAMP)))"
_CLOCK = {"hours": 3_600_000, "minutes": 60_000, "seconds": 1000, "milliseconds": 1}
_DAY = 24 * _CLOCK["hours"]
_SPANS = {  # by function and field. Neo4j leaves whole days out of the hours of `between`
    **{("duration.inseconds", field): f"({_MILLISECONDS} / {size})" for field, size in _CLOCK.items()},
    **{("duration.between", field): f"({_MILLISECONDS} % {_DAY} / {size})" for field, size in _CLOCK.items()},
    ("duration.indays", "days"): f"({_MILLISECONDS} / {_DAY})",
    ("duration.indays", "weeks"): f"({_MILLISECONDS} / {7 * _DAY})",
}
_UNITS = {
    **{unit: f"to_{unit}(#)" for unit in ("years", "months", "days", "hours", "minutes", "seconds")},
    "weeks": "to_days(7 * (#))",
}
_ISO_DURATION = re.compile(
    r"P(?:(?P<years>\d+)Y)?(?:(?P<months>\d+)M)?(?:(?P<weeks>\d+)W)?(?:(?P<days>\d+)D)?"
    r"(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+)S)?)?"
)
_SPAN_ADVICE = (
    "Write duration.inSeconds(a, b).minutes or duration.inDays(a, b).days in one piece. A ride's length is r.minutes."
)
_CLOCK_ADVICE = "Write the time of day like r.start_at.hour, or r.start_at.hour * 60 + r.start_at.minute."
_ADVICE = {
    "datetime": "Its times are the city's and have no zone. Write localdatetime in place of datetime.",
    "duration": "Write it like duration('P7D') or duration({hours: 2}), in whole numbers.",
    "date": "Write it like date('2024-05-31'), date(r.start_at) or date.truncate('month', r.start_at).",
    "localdatetime": "Write it like localdatetime('2024-05-31T18:00') or localdatetime.truncate('hour', r.start_at).",
    "localtime": _CLOCK_ADVICE,
    "time": _CLOCK_ADVICE,
}


def adapt_time(syntax: Syntax, text: str, values: Values) -> bool:
    """Add the rewrite that a time, a duration or a field of one needs, and return whether this part is one.

    Raises:
        BadRequestError: Ladybug has nothing like it. The message gives a spelling that works.
    """
    if syntax.form == "property" and (sort := values.get(syntax.parts[0], UNKNOWN).sort) in TEMPORAL:
        _adapt_field(syntax, sort, text)
    elif syntax.form == "call" and (family := syntax.name.partition(".")[0]) in _ADVICE:
        if not _adapt_call(syntax, values):
            is_span = syntax.name.startswith("duration.")
            raise unavailable(syntax.source(text), _SPAN_ADVICE if is_span else _ADVICE[family])
    else:
        return False
    return True


def _adapt_field(field: Syntax, sort: str, text: str) -> None:
    owner = field.parts[0]
    if sort == "duration":
        if (owner.name, field.name) not in _SPANS or len(owner.parts) != 2:
            raise unavailable(field.source(text), _SPAN_ADVICE)
        field.respell(_SPANS[owner.name, field.name], *owner.parts)
    elif sort in TIMES and field.name in _FIELDS:
        field.respell(_FIELDS[field.name], _without_zone(owner))
    else:
        raise unavailable(field.source(text), f"The fields of a time are {', '.join(_FIELDS)}.")


def _without_zone(time: Syntax) -> Syntax:
    """Return r.start_at for datetime(r.start_at), which has the same day and hour."""
    is_stored = time.form == "call" and time.name == "datetime" and [part.form for part in time.parts] == ["property"]
    return time.parts[0] if is_stored else time


def _adapt_call(call: Syntax, values: Values) -> bool:
    """Add the rewrite for a call of one of Neo4j's functions of time. Return whether Ladybug can run it."""
    parts = call.parts
    match call.name, [part.form for part in parts]:
        case "duration", ["string" | "map"]:
            return _adapt_duration(call)
        case "date", ["map"]:
            fields = {entry.name: entry.parts[0] for entry in parts[0].parts if entry.parts}
            if list(fields) != ["year", "month", "day"]:
                return False
            call.respell("make_date({}, {}, {})", *fields.values())
        case "date", [_] if values[parts[0]].sort in TIMES:
            call.respell("CAST({} AS DATE)", _without_zone(parts[0]))  # date() alone fails on a time of day
        case "localdatetime", [form] if form != "map":
            call.respell(_TIME, *parts)
        case "date.truncate", [_, _]:
            call.respell("CAST(date_trunc({}, {}) AS DATE)", *parts)
        case "localdatetime.truncate", [_, _]:
            call.respell("date_trunc({}, CAST({} AS TIMESTAMP))", *parts)
        case "duration.between" | "duration.inseconds", [_, _]:
            call.respell("(CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP))", *parts)
        case name, forms:
            return name in ("date", "duration") and len(forms) == 1  # Ladybug's own reads text
    return True


def _adapt_duration(call: Syntax) -> bool:
    given = call.parts[0]
    if given.form == "map":
        if not given.parts or any(entry.form != "entry" or entry.name not in _UNITS for entry in given.parts):
            return False
        terms = [_UNITS[entry.name].replace("#", "{}") for entry in given.parts]
        call.respell(f"({' + '.join(terms)})", *(entry.parts[0] for entry in given.parts))
    elif given.name[1:].startswith("P"):  # other text, such as '7 days', is Ladybug's own
        found = _ISO_DURATION.fullmatch(given.name[1:-1])
        if not found or not found.lastgroup:
            return False
        terms = [_UNITS[unit].replace("#", amount) for unit, amount in found.groupdict().items() if amount]
        call.replace(f"({' + '.join(terms)})")
    return True

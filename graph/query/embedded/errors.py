"""Reading Ladybug's errors, and putting them in plain words.

It raises a plain RuntimeError with no code for every failure, so its text is all there is to go by. This is the only
place that reads it.
"""

import re
from difflib import get_close_matches

_FUNCTIONS = (
    "abs avg ceil coalesce collect count date duration floor head labels last left length localdatetime log max min "
    "nodes percentileCont percentileDisc range relationships replace right round size split sqrt stDev substring sum "
    "toFloat toInteger toLower toString toUpper trim type"
)
_PLAIN = {
    r"Variable (.+) is not in scope": "The variable `{}` is not defined there. Check its spelling, and that each WITH "
    "before it passes it on.",
    r"with type AGGREGATE_FUNCTION": "An aggregate such as count() cannot stand there. Name it first, like WITH d, "
    "count(*) AS rides WHERE rides > 5.",
    r"nested aggregation": "An aggregate cannot hold another. Name the inner one first, like WITH d, count(*) AS rides "
    "RETURN avg(rides).",
    r"Expression in WITH must be aliased": "Each expression in a WITH needs a name, like WITH d.id AS driver.",
    r"must conclude with RETURN": "It must end with RETURN, like MATCH (r:Ride) RETURN r LIMIT 10.",
    r"Order by \w+\[\] is not supported": "The embedded store cannot order by a list. Order by one of its items, like "
    "labels(n)[0].",
    r"Order by (?:NODE|REL) is not supported": "The embedded store orders only by values. Write it like ORDER BY d.id.",
    r"Function AVG did not": "avg() takes numbers. For the mean length of rides, write avg(r.minutes).",
    r"Divide by zero|Modulo by zero": "It divides by zero. The embedded store works out every branch of a CASE, so "
    "write it like x / nullif(n, 0).",
    r"Unknown operation '!='": "Write <> in place of !=.",
    r"Function (\w+) did not receive correct arguments": "{}() was given the wrong number or kind of values. toFloat() "
    "and toString() convert one.",
    r"built-in function for given function (\S+)\((.*?)\)": "{} cannot be used on values of the kinds {}. toFloat() "
    "and toString() convert one.",
    r"Cast failed\. (.+) is not in \w+ range": "'{}' is not a number. Leave such values out with a WHERE.",
}


def read_error(error: str, query: str) -> tuple[str, str]:
    """Return the sort of fault that Ladybug reported for a query, and what to say of it.

    For the sorts "table" and "property", that is the unknown name. The others are "time", "memory" and "query".
    """
    message = error.strip().splitlines()[0]
    if unknown := re.fullmatch(r"Binder exception: Table (.+) does not exist\.", message):
        return "table", unknown[1]
    if unknown := re.fullmatch(r"Binder exception: Cannot find property (.+) for .*", message):
        return "property", unknown[1]
    if message == "Interrupted.":
        return "time", message
    return "memory" if "buffer pool is full" in message else "query", _in_plain_words(message, query)


def _in_plain_words(message: str, query: str) -> str:
    for pattern, plain in _PLAIN.items():
        if found := re.search(pattern, message):
            return plain.format(*found.groups())
    if found := re.search(r"function (\w+) does not exist", message):
        return _no_function(found[1].lower(), query)
    if found := re.match(r"Parser exception: .*\(line: \d+, offset: (\d+)\)", message):
        return _unreadable(query, int(found[1]))
    return re.sub(r"^\w+ exception: ", "", message)


def _no_function(name: str, query: str) -> str:
    written = re.search(rf"\b{name}(?= ?\()", query, re.IGNORECASE)
    spellings = {each.lower(): each for each in _FUNCTIONS.split() if each.lower() != name}
    nearest = get_close_matches(name, spellings, n=1, cutoff=0.75)
    advice = f"Did you mean {spellings[nearest[0]]}()?" if nearest else f"It has {', '.join(spellings.values())}."
    return f"The embedded store has no function {written[0] if written else name}(). {advice}"


def _unreadable(query: str, offset: int) -> str:
    read, rest = query[:offset].replace("`", "").split()[-4:], query[offset:].replace("`", "").split()[:3]
    if not rest:
        return "It ends too soon. Close every bracket, and end with RETURN, like MATCH (r:Ride) RETURN r LIMIT 10."
    return (
        f"It cannot be read at `{' '.join(rest)}`, after `{' '.join(read)}`. Look there for a missing bracket, comma "
        "or word."
    )

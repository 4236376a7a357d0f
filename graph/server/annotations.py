"""Keeping the properties that users put on RideGraph's relationships, which a write deletes and creates again.

Attributes:
    PARAMETERS: Those that the statements of `with_annotations` take.
"""

import re
from typing import Any

from graph import cypher_files
from graph.network import TYPES

_TELL_APART = ("position", "kind", "at")  # two relationships of one type between the same nodes
_OWN = {
    name: re.findall(r", (\w+) [A-Z]", body.replace(", FROM ", " "))
    for name, body in re.findall(r"REL TABLE (\w+)\((.*?)\);", cypher_files.read("schema/ladybug"), re.DOTALL)
}
PARAMETERS: dict[str, Any] = {
    "own": _OWN,
    "blank": {name: dict.fromkeys(key for key in keys if key not in _TELL_APART) for name, keys in _OWN.items()},
}


def with_annotations(path: str, **fragments: str) -> str:
    """Return a statement from `cypher/`, with `<types>` and `<set_aside>` filled in as well as the given fragments."""
    set_aside = cypher_files.read("additions/set_aside")
    return cypher_files.read(path, types="|".join(TYPES), set_aside=set_aside, **fragments)

"""Access to the queries shipped in the `cypher` folder."""

import re
from pathlib import Path

# Found beside this package rather than by import, where a user's own `cypher.py` could stand in its place.
_ROOT = Path(__file__).parent.parent / "cypher"


def names(folder: str) -> list[str]:
    """Return the sorted names, without their suffix, of the queries in one subfolder."""
    return sorted(path.stem for path in (_ROOT / folder).glob("*.cypher"))


def read(path: str, **fragments: str) -> str:
    """Return the text of a query, with each `<name>` in it replaced by the fragment of that name.

    Args:
        path: The file's place under `cypher/`, without its suffix, such as "load/neo4j_stamp".
        **fragments: Cypher text, which is inserted as it is. Pass labels and property names through `quote` first.
    """
    text = (_ROOT / f"{path}.cypher").read_text(encoding="utf-8")
    return re.sub(r"<(\w+)>", lambda slot: fragments[slot[1]], text)


def statements(path: str) -> list[str]:
    """Return the statements of a file that separates them with semicolons."""
    return [statement for statement in read(path).split(";") if statement.strip()]


def annotations(text: str, key: str) -> list[str]:
    """Return the values of a query's `// key: value` comment lines."""
    return re.findall(rf"^// {key}: *(.+?) *$", text, flags=re.MULTILINE)


def quote(name: str) -> str:
    """Return a label, type or property name in backticks. Raise ValueError unless it is letters, digits and _."""
    if not re.fullmatch(r"\w+", name):
        raise ValueError(f"{name!r} cannot name anything in the graph")
    return f"`{name}`"

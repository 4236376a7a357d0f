"""Access to the queries shipped in the `cypher` folder."""

import re
from pathlib import Path

# Found beside this package rather than by import, where a user's own `cypher.py` could stand in its place.
_ROOT = Path(__file__).parent.parent / "cypher"


def names(folder: str) -> list[str]:
    return sorted(path.stem for path in (_ROOT / folder).glob("*.cypher"))


def read(path: str, **fragments: str) -> str:
    """The text of `path`.cypher, with each `<name>` replaced by its fragment. Names must go through `quote` first."""
    text = (_ROOT / f"{path}.cypher").read_text(encoding="utf-8")
    return re.sub(r"<(\w+)>", lambda slot: fragments[slot[1]], text)


def statements(path: str) -> list[str]:
    return [statement for statement in read(path).split(";") if statement.strip()]


def annotations(text: str, key: str) -> list[str]:
    """The values of a query's `// key: value` comment lines."""
    return re.findall(rf"^// {key}: *(.+?) *$", text, flags=re.MULTILINE)


def quote(name: str) -> str:
    """A label, type or property name as Cypher text."""
    if not re.fullmatch(r"\w+", name):
        raise ValueError(f"{name!r} cannot name anything in the graph")
    return f"`{name}`"

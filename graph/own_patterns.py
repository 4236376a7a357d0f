"""A user's own pattern. It runs as any user's query does, and may not read what would leak into an evaluation."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from graph.errors import BadRequestError
from graph.pattern_bounds import check_bounds
from graph.patterns import ENTITIES, Pattern, shipped_patterns
from graph.query.guard import check_query
from graph.query.parser import parse
from graph.query.sandbox import Limits, run_query
from graph.query.tokens import place, tokenize
from graph.query.values import infer_values
from graph.stores.store import EDGE_COLUMNS, Store

_LEARNED = {"rating", "predicted_rating", "unhappy_probability", "embedding"}
_TIMELESS = {"rode_with", "visited", "in_cohort"}  # they sum up all rides, later ones included
_ANY_RELATIONSHIP = r"\)<?-(?:-|\[(?!x?:x(?:\|:?x)*[\]*{x]))"  # over a query whose names and values are each an x


@dataclass(frozen=True)
class OwnPattern(Pattern):
    """A pattern from a file in the workspace's `patterns` folder.

    Attributes:
        path: The file, which every error names.
        limits: The most time, rows and memory that its query may take.
        to_local: Turns a time that has an offset into the city's time.
    """

    path: Path
    limits: Limits
    to_local: Callable[[datetime], datetime]

    @classmethod
    def read(cls, path: Path, limits: Limits, to_local: Callable[[datetime], datetime]) -> Self:
        """Read a pattern. Raise BadRequestError if it is not valid, or could see ratings or later rides."""
        try:
            pattern = cls(path.stem, path.read_text(encoding="utf-8-sig"), path, limits, to_local)
            pattern._check()
        except (BadRequestError, UnicodeError) as error:
            raise BadRequestError(f"{path}: {error}") from error
        return pattern

    @property
    def parts(self) -> list[Self]:
        """The pattern itself, as a user's query is never split."""
        return [self]

    @property
    def factors(self) -> set[str]:
        """The `f_` properties that it names."""
        names = (token.text.strip("`'\"").lower() for token in tokenize(self.query))
        return {name for name in names if name.startswith("f_")}

    def edges(self, store: Store, version: str, before: datetime, spot_ids: pd.Series) -> pd.DataFrame:
        """Run the query in the sandbox and return its edges. Raise BadRequestError if they are not valid."""
        try:
            query = check_query(self.query)
            answer = run_query(store.address(version), query, {"before": before}, self.limits, self.to_local)
            if answer.truncated:
                raise BadRequestError(f"it gives over {self.limits.rows:,} edges. Narrow it.")
            return _checked(pd.DataFrame(answer.rows, columns=answer.columns, dtype=object), spot_ids)
        except BadRequestError as error:
            raise BadRequestError(f"{self.path}: {error}") from error

    def _check(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(?:[_-][A-Za-z0-9]+)*", self.name):
            raise BadRequestError("a pattern's name is made of letters, digits, - and _. Rename the file.")
        if self.name in (pattern.name for pattern in shipped_patterns()):
            raise BadRequestError("a built-in pattern has this name. Rename the file.")
        if unknown := sorted(set(self.starts) - set(ENTITIES)):
            raise BadRequestError(f"a pattern cannot start at {unknown[0]!r}. Choose from {', '.join(ENTITIES)}.")
        checked = check_query(self.query)
        if other := sorted(checked.parameters - {"before"}):
            raise BadRequestError(f"a pattern is given $before alone. Write a value in place of ${other[0]}.")
        tokens = [token for token in tokenize(self.query) if token.kind != "gap"]
        for token in tokens:
            if token.text.strip("`'\"").lower() in _LEARNED | _TIMELESS:
                raise BadRequestError(
                    f"{token.text} at {place(self.query, token.offset)} would let ratings or later rides into the "
                    "evaluation. Count from DROVE, TOOK and STOPPED_AT instead."
                )
        symbols = (token.text if token.kind == "symbol" else "x" for token in tokens)
        if re.search(_ANY_RELATIONSHIP, "".join(symbols)):
            raise BadRequestError(
                "a relationship with no type would follow those that count rides after the cut. Name it, as in "
                "-[:TOOK]->."
            )
        if (tree := parse(checked.text)) is None:
            raise BadRequestError(
                "its Cypher cannot be read, so nothing shows that it leaves out rides after the cut. Look for a typing "
                "mistake, or write it with plain MATCH, WHERE, WITH and RETURN clauses."
            )
        check_bounds(tree, checked.text, infer_values(tree, {"before": datetime.max}))


def _checked(edges: pd.DataFrame, spot_ids: pd.Series) -> pd.DataFrame:
    """Return valid edges with repeated pairs summed, or raise BadRequestError about the first wrong value."""
    if set(EDGE_COLUMNS) - set(edges):
        raise BadRequestError(f"it returns {', '.join(edges)}. Return {', '.join(EDGE_COLUMNS)}.")
    weight = pd.to_numeric(edges["weight"].astype("str"), errors="coerce")
    faults = {"weight": (~(np.isfinite(weight) & (weight > 0)), "a number above 0")}
    for end in ("source", "target"):
        kind, node = edges[f"{end}_type"].astype("str"), edges[end].astype("str")
        faults[f"{end}_type"] = ~kind.isin(ENTITIES), f"one of {', '.join(map(repr, ENTITIES))}"
        faults[end] = node.isna() | (node != edges[end]) | ((kind == "spot") & ~node.isin(spot_ids)), "the node's id"
    for column, (wrong, wanted) in faults.items():
        if wrong.any():
            row = int(wrong.argmax())
            raise BadRequestError(f"row {row + 1} has {str(edges[column][row])[:40]!r} in {column}. Return {wanted}.")
    edges = edges.assign(weight=weight)[list(EDGE_COLUMNS)].astype(EDGE_COLUMNS)
    return edges.groupby(list(EDGE_COLUMNS)[:-1], as_index=False).sum()

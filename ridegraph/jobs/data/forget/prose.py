"""Taking ids and personal values out of stored text: warnings, reports, file names and cohorts' definitions."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ridegraph.jobs.data.forget.traces import Traces

_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)""")
# A message quotes a cell that could not be read. It never reached the record, so nothing says whose it was.
_EXAMPLE = re.compile(r"""(?:(?<=The first, )|(?<=has )|(?<=': ))(['"]).*?\1(?!\w)""")
_WORD = re.compile(r"[\w+][\w@.+-]*\w")
_NUMBER = re.compile(r"(?<![\w.:/-])-?\d+(?:\.\d+)?(?![\w:/-])")
_VALUES = ("query", "pattern")  # keys under which an intent run lists what people searched for
_SHOWN = 40  # characters of a long value that a message quotes
_MEANS = ("before", "now")  # of a factor in a drift report, which may rest on one person
_TELLING_DIGITS = 6


def is_distinctive(word: str) -> bool:
    """Whether it can be sought anywhere in a text, because no ordinary word, count or date is spelled like it."""
    is_long = len(word) >= (6 if re.search(r"[^\W\d]", word) else 9)
    return is_long and not word.isalpha() and not re.fullmatch(r"\d{4}-\d\d-\d\d", word)


def any_of(words: set[str]) -> str:
    """A regular expression for any of the words, which matches nothing if there are none."""
    return "|".join(map(re.escape, sorted(words, reverse=True))) or r"[^\s\S]"


class Censor:
    """Short words are sought only between quotes, and distinctive ones anywhere."""

    def __init__(self, traces: Traces) -> None:
        self._words = {*traces.ids, *traces.rides}.union(*traces.labels.values())
        self._words |= {word[:_SHOWN] for word in self._words}
        self._ids = re.compile(rf"(?<![^\W_])(?:{any_of(set(filter(is_distinctive, traces.ids)))})(?![^\W_])")
        self._numbers = set(np.concatenate([[], *(numbers.erased for numbers in traces.numbers.values())]).tolist())
        self._salt = secrets.token_bytes()

    def stand_in(self, word: str) -> str:
        """The same for the same word within one erasure, so that names which matched still do. It cannot be undone."""
        return f"forgotten-{hashlib.sha256(self._salt + word.encode()).hexdigest()[:8]}"

    def text(self, text: str) -> str:
        text = _QUOTED.sub(
            lambda found: f"{found[1]}forgotten{found[1]}" if found[2] in self._words else found[0], text
        )
        text = self._ids.sub(lambda found: self.stand_in(found[0]), text)
        return _NUMBER.sub(self._number, _WORD.sub(self._word, text))

    def message(self, text: str) -> str:
        """As `text`, and without the cells that it quotes as examples."""
        return self.text(_EXAMPLE.sub("'...'", text))

    def values(self, text: str) -> str:
        """A value as it was stored, or a pattern of them such as `Hotel > Airport`."""
        parts = [text] if text in self._words else text.split(" > ")
        return " > ".join("(forgotten)" if part in self._words else part for part in parts)

    def json(self, text: str, *, has_messages: bool = True) -> str:
        """The same text, if it holds nothing to erase."""
        content = json.loads(text)
        cleaned = self._walk(content, "", has_messages)
        return text if json.dumps(cleaned) == json.dumps(content) else json.dumps(cleaned)

    def table(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        """A table of the record that holds no input rows, such as the log of loads."""
        cleaners: dict[str, Callable[[str], str]] = {
            "warnings": self.message,
            "file": self.text,
            "path": self.text,
            "cohort": self.text,
            "description": partial(self.json, has_messages=name != "cohorts"),
        }
        for column in cleaners.keys() & set(rows.select_dtypes("str")):
            cleaned = {text: cleaners[column](text) for text in rows[column].dropna().unique()}
            rows = rows.assign(**{column: rows[column].map(cleaned).astype("str")})
        return rows

    def _walk(self, value: Any, key: str, has_messages: bool) -> Any:
        if isinstance(value, dict):
            return {name: self._walk(part, name, has_messages) for name, part in value.items()}
        if isinstance(value, list):
            return [self._walk(part, key, has_messages) for part in value]
        if isinstance(value, str) and key in _VALUES:
            return self.values(value)
        if isinstance(value, str):
            return self.message(value) if has_messages else self.text(value)
        return None if key in _MEANS and value in self._numbers and _is_telling(str(value)) else value

    def _word(self, found: re.Match[str]) -> str:
        return self.stand_in(found[0]) if found[0] in self._words and is_distinctive(found[0]) else found[0]

    def _number(self, found: re.Match[str]) -> str:
        """Rounded, so that a query or a place that has it can still be read."""
        value = float(found[0])
        if value not in self._numbers or not _is_telling(found[0]):
            return found[0]
        return f"{value:.2f}" if abs(value) < 1000 else f"{float(f'{value:.2g}'):.0f}"


def _is_telling(number: str) -> bool:
    return len(re.sub(r"\D", "", number).strip("0")) >= _TELLING_DIGITS

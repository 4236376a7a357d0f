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

from ridegraph.ingest.schema.rules import plain_name
from ridegraph.jobs.data.forget.traces import Traces
from ridegraph.jobs.network.saved_queries import STRING, unescaped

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
    """Return whether a word can be sought in any text, as no ordinary word, count or date is spelled like it."""
    is_long = len(word) >= (6 if re.search(r"[^\W\d]", word) else 9)
    return is_long and not word.isalpha() and not re.fullmatch(r"\d{4}-\d\d-\d\d", word)


def any_of(words: set[str]) -> str:
    """Return a regular expression for any of the words, which matches nothing if there are none."""
    return "|".join(map(re.escape, sorted(words, reverse=True))) or r"[^\s\S]"


def _pattern_of_ids(ids: list[str]) -> re.Pattern[str]:
    """Return a pattern that finds the distinctive ids wherever no letter or digit adjoins them."""
    return re.compile(rf"(?<![^\W_])(?:{any_of(set(filter(is_distinctive, ids)))})(?![^\W_])")


class Censor:
    """Rewrites text without what one erasure removes.

    Short words are sought only between quotes, and distinctive ones anywhere.
    """

    def __init__(self, traces: Traces) -> None:
        self._words = {*traces.ids, *traces.rides}.union(*traces.labels.values())
        self._words |= {word[:_SHOWN] for word in self._words}
        self._ids = _pattern_of_ids(traces.ids)
        self._ids_in_headers = _pattern_of_ids([*traces.ids, *map(plain_name, traces.ids)])
        self._numbers = set(np.concatenate([[], *(numbers.erased for numbers in traces.numbers.values())]).tolist())
        self._salt = secrets.token_bytes()

    def stand_in(self, word: str) -> str:
        """Return a name to put in a word's place, from which the word cannot be recovered.

        It is the same for the same word within one `Censor`, so that names which matched still do.
        """
        return f"forgotten-{hashlib.sha256(self._salt + word.encode()).hexdigest()[:8]}"

    def text(self, text: str) -> str:
        """Return the text with the erased ids and labels replaced, and the erased numbers rounded."""
        text = STRING.sub(
            lambda found: "'forgotten'" if "\\" in found[2] and unescaped(found) in self._words else found[0], text
        )
        text = self._ids.sub(lambda found: self.stand_in(found[0]), _QUOTED.sub(self._quoted, text))
        return _NUMBER.sub(self._number, _WORD.sub(self._word, text))

    def message(self, text: str) -> str:
        """Return a message cleaned as by `text`, and without the cells that it quotes as examples."""
        return self.text(_EXAMPLE.sub("'...'", text))

    def values(self, text: str) -> str:
        """Return a stored value, or a pattern such as `Hotel > Airport`, with each erased value "(forgotten)"."""
        parts = [text] if text in self._words else text.split(" > ")
        return " > ".join("(forgotten)" if part in self._words else part for part in parts)

    def json(self, text: str, *, has_messages: bool = True) -> str:
        """Return JSON with its values cleaned, or the very same text if it holds nothing to erase.

        Args:
            text: The JSON.
            has_messages: Whether its strings are cleaned as by `message`, and not only as by `text`.
        """
        content = json.loads(text)
        cleaned = self._walk(content, "", has_messages)
        return text if json.dumps(cleaned) == json.dumps(content) else json.dumps(cleaned)

    def table(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Return a part of the record that holds no input rows, such as the log of loads, with its text cleaned."""
        cleaners: dict[str, Callable[[str], str]] = {
            "warnings": self.message,
            **dict.fromkeys(["file", "path", "cohort"], self.text),
            **dict.fromkeys(["headers", "columns", "rules_before", "rules_after"], self._reading_rules),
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

    def _reading_rules(self, text: str) -> str:
        """Return the JSON of a load's headers or rules without ids, which may name a column or a sheet.

        Other values are not sought, since a time zone or a column's name may equal one by chance.
        """
        unescaped = json.dumps(json.loads(text), ensure_ascii=False)
        cleaned, count = self._ids_in_headers.subn(lambda found: self.stand_in(found[0]), unescaped)
        return cleaned if count else text

    def _quoted(self, found: re.Match[str]) -> str:
        return f"{found[1]}forgotten{found[1]}" if found[2] in self._words else found[0]

    def _word(self, found: re.Match[str]) -> str:
        return self.stand_in(found[0]) if found[0] in self._words and is_distinctive(found[0]) else found[0]

    def _number(self, found: re.Match[str]) -> str:
        """Return an erased number rounded, so that a query or a place that has it can still be read."""
        value = float(found[0])
        if value not in self._numbers or not _is_telling(found[0]):
            return found[0]
        return f"{value:.2f}" if abs(value) < 1000 else f"{float(f'{value:.2g}'):.0f}"


def _is_telling(number: str) -> bool:
    """Return whether a number has enough significant digits to identify someone."""
    return len(re.sub(r"\D", "", number).strip("0")) >= _TELLING_DIGITS

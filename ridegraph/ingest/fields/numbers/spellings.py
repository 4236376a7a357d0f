"""Numbers as people write them: with either decimal mark, thousands separators and currency signs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.schema.rules import Decimal
from ridegraph.ingest.schema.sheet import arrow, by_value

_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|S/\.?|Rs\.?|Rp\.?|RM|kr\.?|zł|Kč|Ft|lei|元|円|USD|EUR|GBP|CHF|INR|CNY|RMB|JPY|PEN|BRL|MXN"
    r"|COP|CLP|ARS|CAD|AUD|NZD|SGD|HKD|AED|SAR|EGP|TRY|PLN|SEK|NOK|DKK|IDR|MYR|PHP|THB|VND|PKR|NGN|KES|ZAR|RUB)"
)
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_SIGNS = ((r"[\x{2212}\x{2013}]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^([^-].*)-$", r"-\1"))
_MOSTLY = 0.9


def _style(decimal: str, thousands: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    return rf"[+-]?(?:(?:{grouped}|{lakhs}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_POINT, _COMMA = _style(".", ","), _style(",", ".")


@dataclass(frozen=True)
class NumberReadings:
    """A column read with each decimal mark. A cell is missing where that mark cannot explain it."""

    text: pd.Series
    point: np.ndarray
    comma: np.ndarray

    @classmethod
    def of(cls, text: pd.Series) -> Self:
        coded = pc.dictionary_encode(arrow(text))
        cells, row = coded.dictionary, coded.indices.fill_null(-1).to_numpy()
        if not pc.all(_matches(cells, _PLAIN)).as_py():
            cells = _signed(cells)
            cells = pc.replace_substring_regex(cells, rf"^([+-]?)\s*{_CURRENCY}\s*|\s*{_CURRENCY}$", r"\1")
        scale = np.where(pc.ends_with(cells, "%").to_numpy(zero_copy_only=False), 100, 1)
        bare = pc.utf8_rtrim(cells, "% ")
        point = _floats(pc.replace_substring_regex(_only(bare, _POINT), r"[^0-9eE+.-]", ""))
        comma = _floats(
            pc.replace_substring(pc.replace_substring_regex(_only(bare, _COMMA), r"[^0-9eE+,-]", ""), ",", ".")
        )
        if (np.abs(np.fmax(point, comma)[scale == 1]) > 0).any():
            scale = np.where(scale == 1, 1, np.nan)  # a percentage among amounts is no amount
        return cls(text, np.append(point / scale, np.nan)[row], np.append(comma / scale, np.nan)[row])

    @property
    def readable(self) -> int:
        return int((~np.isnan(self.point) | ~np.isnan(self.comma)).sum())

    @property
    def doubtful(self) -> np.ndarray:
        """Cells such as 1,234."""
        return np.abs(self.point - self.comma) > 0

    @property
    def mark(self) -> Decimal | None:
        """The one that nearly all the cells which leave no doubt have."""
        points, commas = self._votes()
        if not points + commas or max(points, commas) < _MOSTLY * (points + commas):
            return None
        return "point" if points > commas else "comma"

    @property
    def is_mixed(self) -> bool:
        return all(self._votes())

    @property
    def looks_grouped(self) -> bool:
        """As in 950 and 1.200: whoever pads decimals with zeros would have written 950.000."""
        whole = np.abs(self.point[self.point == self.comma])
        return bool((whole >= 100).any() and self.text[self.doubtful].str.contains(r"0[^0-9]*$").any())

    def values(self, mark: Decimal | None) -> pd.Series:
        """`mark` settles the doubtful cells. Any other has but one meaning."""
        first, second = (self.comma, self.point) if mark == "comma" else (self.point, self.comma)
        return pd.Series(np.where(np.isnan(first), second, first), index=self.text.index)

    def _votes(self) -> tuple[int, int]:
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        return (no_comma & ~no_point).sum(), (no_point & ~no_comma).sum()


def parse_numbers(text: pd.Series, *, decimal_comma: bool) -> pd.Series:
    """Missing where unreadable. The column's cells choose the decimal mark; `decimal_comma` settles a tie (1,234)."""
    readings = NumberReadings.of(text)
    return readings.values(readings.mark or ("comma" if decimal_comma else "point"))


def parse_decimals(text: pd.Series) -> pd.Series:
    """Numbers too small to have thousands, such as coordinates, so that either mark is the decimal one."""
    with suppress(pa.ArrowInvalid):  # Arrow reads just what _PLAIN admits, and words such as inf, which give no value
        return pd.Series(_floats(arrow(text)), index=text.index)
    cells = pc.replace_substring(arrow(text), ",", ".")
    plain = _only(cells, _PLAIN)
    if plain.null_count > cells.null_count:
        plain = _only(pc.replace_substring(_signed(arrow(text)), ",", "."), _PLAIN)
    return pd.Series(_floats(plain), index=text.index)


def currency_signs(text: pd.Series) -> pd.Series:
    """Return the currency sign or code in each cell, missing where it has none."""

    def signs(values: pd.Series) -> pd.Series:
        return pd.Series(pc.extract_regex(arrow(values), f"(?P<sign>{_CURRENCY})").flatten()[0], dtype="str")

    return by_value(text, signs)


def numbers_as_text(numbers: pd.Series) -> pd.Series:
    return without_float_tail(numbers.astype("str"))


def without_float_tail(text: pd.Series) -> pd.Series:
    """A spreadsheet turns the id 123 into 123.0, or 123,00."""
    if not text[text.str.endswith("0")].str.contains(r"[.,]").any():
        return text
    return text.str.replace(r"^(-?[0-9]+)[.,]00?$", r"\1", regex=True)


def _signed(cells: pa.Array) -> pa.Array:
    """With ASCII digits and spaces, and any minus in front: accountants write (12) or 12-."""
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _SIGNS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _only(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(_matches(cells, pattern), cells, None)


def _floats(cells: pa.Array) -> np.ndarray:
    numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)

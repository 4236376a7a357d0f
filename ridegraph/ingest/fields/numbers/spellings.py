"""Reading numbers as people write them: with either decimal mark, thousands separators and currency signs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.schema.rules import Decimal
from ridegraph.ingest.schema.sheet import arrow, as_numbers, by_value

_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|S/\.?|Rs\.?|Rp\.?|RM|kr\.?|zł|Kč|Ft|lei|元|円|USD|EUR|GBP|CHF|INR|CNY|RMB|JPY|PEN|BRL|MXN"
    r"|COP|CLP|ARS|CAD|AUD|NZD|SGD|HKD|AED|SAR|EGP|TRY|PLN|SEK|NOK|DKK|IDR|MYR|PHP|THB|VND|PKR|NGN|KES|ZAR|RUB)"
)
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_SIGNS = ((r"[\x{2212}\x{2013}]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^([^-].*)-$", r"-\1"))
_MOSTLY = 0.9  # of the cells that leave no doubt must agree on the decimal mark


def _number_pattern(decimal: str, thousands: str) -> str:
    """Return the pattern of a number with these marks, whose digits may be grouped in thousands or lakhs."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    return rf"[+-]?(?:(?:{grouped}|{lakhs}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_POINT, _COMMA = _number_pattern(".", ","), _number_pattern(",", ".")


@dataclass(frozen=True)
class NumberReadings:
    """A column read twice, once with each decimal mark.

    Attributes:
        text: The cells as written.
        point: Each cell's value if the decimal mark is a point, or NaN if it cannot be read so.
        comma: The same if the decimal mark is a comma.
    """

    text: pd.Series
    point: np.ndarray
    comma: np.ndarray

    @classmethod
    def of(cls, text: pd.Series) -> Self:
        """Read a sheet's column. Currency signs are dropped, and 5% is 0.05 unless it stands among plain amounts."""
        if (numbers := as_numbers(text)) is not None:
            return cls(text, numbers, numbers)
        coded = pc.dictionary_encode(arrow(text))
        cells, row = coded.dictionary, coded.indices.fill_null(-1).to_numpy()
        if _only(cells, _PLAIN).null_count:
            cells = pc.replace_substring_regex(_normalised(cells), rf"^([+-]?)\s*{_CURRENCY}\s*|\s*{_CURRENCY}$", r"\1")
        scale = np.where(pc.ends_with(cells, "%").to_numpy(zero_copy_only=False), 100, 1)
        bare = pc.utf8_rtrim(cells, "% ")
        point = _floats(pc.replace_substring_regex(_only(bare, _POINT), r"[^0-9eE+.-]", ""))
        ungrouped = pc.replace_substring_regex(_only(bare, _COMMA), r"[^0-9eE+,-]", "")
        comma = _floats(pc.replace_substring(ungrouped, ",", "."))
        if (np.abs(np.fmax(point, comma)[scale == 1]) > 0).any():
            scale = np.where(scale == 1, 1, np.nan)  # a percentage among amounts is no amount
        return cls(text, np.append(point / scale, np.nan)[row], np.append(comma / scale, np.nan)[row])

    @property
    def readable(self) -> int:
        """The number of cells that can be read with one mark or the other."""
        return int((~np.isnan(self.point) | ~np.isnan(self.comma)).sum())

    @property
    def doubtful(self) -> np.ndarray:
        """Whether each cell has two different readings, as 1,234 has."""
        return np.abs(self.point - self.comma) > 0

    @property
    def mark(self) -> Decimal | None:
        """The decimal mark of nearly all the cells that leave no doubt, or None if there is no such mark."""
        points, commas = self._votes()
        if not points + commas or max(points, commas) < _MOSTLY * (points + commas):
            return None
        return "point" if points > commas else "comma"

    @property
    def is_mixed(self) -> bool:
        """Whether some cells can only have a decimal point, and others only a decimal comma."""
        return all(self._votes())

    @property
    def looks_grouped(self) -> bool:
        """Whether the doubtful cells seem to have a thousands separator, as 1.200 does beside 950.

        Whoever pads decimals with zeros would have written 950.000.
        """
        whole = np.abs(self.point[self.point == self.comma])
        return bool((whole >= 100).any() and self.text[self.doubtful].str.contains(r"0[^0-9]*$").any())

    def values(self, mark: Decimal | None) -> pd.Series:
        """Return the numbers. `mark` settles the doubtful cells, and None means a point. Any other has one meaning."""
        first, second = (self.comma, self.point) if mark == "comma" else (self.point, self.comma)
        return pd.Series(np.where(np.isnan(first), second, first), index=self.text.index)

    def _votes(self) -> tuple[int, int]:
        """Count the cells that can only have a decimal point, and those that can only have a decimal comma."""
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        return (no_comma & ~no_point).sum(), (no_point & ~no_comma).sum()


def parse_numbers(text: pd.Series, *, decimal_comma: bool) -> pd.Series:
    """Return a column's numbers, missing where a cell is unreadable.

    The cells choose the decimal mark. Where they cannot, as with 1,234 alone, `decimal_comma` does.
    """
    readings = NumberReadings.of(text)
    return readings.values(readings.mark or ("comma" if decimal_comma else "point"))


def parse_decimals(text: pd.Series) -> pd.Series:
    """Read numbers too small to have thousands, such as coordinates, taking either mark as the decimal one."""
    if (numbers := as_numbers(text)) is not None:
        return pd.Series(numbers, index=text.index)
    with suppress(pa.ArrowInvalid):  # Arrow reads just what _PLAIN admits, and words such as inf, which give no value
        return pd.Series(_floats(arrow(text)), index=text.index)
    cells = pc.replace_substring(arrow(text), ",", ".")
    plain = _only(cells, _PLAIN)
    if plain.null_count > cells.null_count:
        plain = _only(pc.replace_substring(_normalised(arrow(text)), ",", "."), _PLAIN)
    return pd.Series(_floats(plain), index=text.index)


def currency_signs(text: pd.Series) -> pd.Series:
    """Return the currency sign or code in each cell, missing where it has none."""

    def signs(values: pd.Series) -> pd.Series:
        return pd.Series(pc.extract_regex(arrow(values), f"(?P<sign>{_CURRENCY})").flatten()[0], dtype="str")

    return by_value(text, signs)


def numbers_as_text(numbers: pd.Series) -> pd.Series:
    """Return numbers as text, writing a whole one as 123 and not 123.0."""
    return without_float_tail(numbers.astype("str"))


def without_float_tail(text: pd.Series) -> pd.Series:
    """Return the text with 123.0 and 123,00 as 123, undoing what a spreadsheet does to an id."""
    if not text[text.str.endswith("0")].str.contains(r"[.,]").any():
        return text
    return text.str.replace(r"^(-?[0-9]+)[.,]00?$", r"\1", regex=True)


def _normalised(cells: pa.Array) -> pa.Array:
    """Return cells with ASCII digits and spaces, and any minus in front: accountants write (12) or 12-."""
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _SIGNS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _only(cells: pa.Array, pattern: str) -> pa.Array:
    """Return the cells that match a pattern in full, with null for the others."""
    return pc.if_else(pc.match_substring_regex(cells, f"^(?:{pattern})$"), cells, None)


def _floats(cells: pa.Array) -> np.ndarray:
    numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)

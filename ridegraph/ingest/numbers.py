"""Numbers as people write them: with either decimal mark, thousands separators and currency signs."""

import numpy as np
import pandas as pd

_CURRENCY = r"^(?:US\$|R\$|S/\.?|[$€£¥₹₩₺₱])\s*|\s*[$€£¥₹₩₺₱]$"


def _style(decimal: str, thousands: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{thousands} '\u00a0\u202f][0-9]{{3}})+|[0-9]+"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_POINT, _COMMA = _style(".", ","), _style(",", ".")


def parse_numbers(text: pd.Series, *, decimal_comma: bool) -> pd.Series:
    """Missing where unreadable. The column's cells choose the decimal mark; `decimal_comma` settles a tie (1,234)."""
    text = text.str.replace(_CURRENCY, "", regex=True).str.replace(r"^-[$€£¥₹₩₺₱]", "-", regex=True)
    point, comma = text.str.fullmatch(_POINT), text.str.fullmatch(_COMMA)
    if comma.sum() > point.sum() or (comma.sum() == point.sum() and decimal_comma):
        return _floats(text.where(comma).str.replace(r"[^0-9eE+,-]", "", regex=True).str.replace(",", "."))
    return _floats(text.where(point).str.replace(r"[^0-9eE+.-]", "", regex=True))


def parse_decimals(text: pd.Series) -> pd.Series:
    """Numbers too small to have thousands, such as coordinates, so that either mark is the decimal one."""
    text = text.str.replace(",", ".").str.replace("\u2212", "-")
    return _floats(text.where(text.str.fullmatch(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")))


def numbers_as_text(numbers: pd.Series) -> pd.Series:
    return without_float_tail(numbers.astype("str"))


def without_float_tail(text: pd.Series) -> pd.Series:
    """A spreadsheet turns the id 123 into 123.0."""
    return text.str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)


def _floats(text: pd.Series) -> pd.Series:
    numbers = text.astype("double[pyarrow]").astype("float64")
    return numbers.where(np.isfinite(numbers))

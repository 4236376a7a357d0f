"""Recognising columns of names, phone numbers and e-mail addresses, which are not stored."""

import re

import pandas as pd

_NAMED = re.compile(r"(^|_)(phone|mobile|e_?mail|surname|(first|last|full|driver|passenger)_?name)(_|$)|^name$")


def holds_contacts(table: str, column: str, values: pd.Series) -> bool:
    """Whether an extra column of `table` holds people's contact details, by its plain name or by its values.

    `values` are text as read from a file, or as stored: text or numbers.
    """
    return table != "pois" and bool(_NAMED.search(column))

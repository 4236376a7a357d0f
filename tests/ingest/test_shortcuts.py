"""Reading skips work that a column cannot need. These hold the results to doing all of it, cell by cell."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridegraph.ingest.fields.numbers.spellings import parse_decimals
from ridegraph.ingest.schema.sheet import BLANKS, PADDING, text_cells

pieces = st.sampled_from([*BLANKS, *' \t\0\u00a0"=7x', '="', "e\u0301"])


@given(st.lists(st.none() | st.lists(pieces, max_size=3).map("".join), min_size=1, max_size=4))
def test_cells_are_cleaned_alike_whatever_else_is_in_their_column(cells):
    def cleaned(cell):
        cell = re.sub(r'^="([^"]*)"\Z', r"\1", unicodedata.normalize("NFC", cell or "")).strip(PADDING)
        return "" if cell in BLANKS else cell

    column = pa.chunked_array([pa.array(["N =", *cells], pa.string())[1:], pa.array([], pa.string())])
    found = text_cells(Path(), ["a", "b"], [column, pa.chunked_array([["kept"] * len(cells)])], np.arange(len(cells)))
    assert found[0].fillna("").tolist() == list(map(cleaned, cells))
    assert found[0].isna().tolist() == [not cleaned(cell) for cell in cells]


def test_every_word_for_a_blank_is_one_on_its_own():
    assert text_cells(Path(), BLANKS, [pa.array([word]) for word in BLANKS], np.arange(1)).empty


@pytest.mark.slow
def test_a_decimal_reads_alike_among_plain_numbers_and_among_words():
    for cell in ["1", "+1.", "-.5", "1e3", "1E-2", "1e999", "inf", "-Infinity", "nan", "0x1p3", "1e", "1_0", "1f", "."]:
        alone, among_words = (parse_decimals(pd.Series(cells, dtype="str"))[0] for cells in ([cell], [cell, "word"]))
        assert alone == among_words or np.isnan([alone, among_words]).all(), cell

"""The doubts about a sheet's headers, as data."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

from ridegraph.ingest.fields.header_search import HeaderDoubtError
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.schema.rules import ColumnRules
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import TABLES


def test_doubts_name_their_headers_and_survive_pickling():
    row = {"Rider": "a", "User ID": "b", "Start Time UTC": "2024-05-31 18:05", "Start Time": "2024-05-31 13:05"}
    row |= {"Fare": "1", "fare": "2"}
    sheet = Sheet(Path("rides.csv"), list(row), pd.DataFrame([list(row.values())], dtype="str"))
    with pytest.raises(HeaderDoubtError) as raised:
        find_layout(sheet, TABLES["rides"], ColumnRules(), needs_rating=False)

    error = pickle.loads(pickle.dumps(raised.value))
    assert error.headers == ["Fare", "fare", "Rider", "Start Time", "Start Time UTC"]
    assert error.doubts == [
        "cannot tell whether 'Fare' or 'fare' holds fare",
        "cannot tell whether 'Rider' is the passenger or the driver",
        "it gives times twice, local and in UTC: 'Start Time' and 'Start Time UTC'",
    ]
    assert str(error) == str(raised.value)
    assert str(error).startswith(f"rides.csv: {error.doubts[0]}. Name the column, with --map fare=fare or")

import numpy as np
import pandas as pd
import pytest

from ridegraph.ingest.numbers import parse_numbers
from ridegraph.ingest.paths import parse_paths
from ridegraph.ingest.rules import ReadingRules
from ridegraph.ingest.times import assemble_times, split_times


def text(*cells):
    return pd.Series(cells, dtype="str")


def read_time(cell, **rules):
    time = assemble_times(split_times(text(cell)), ReadingRules(**rules), day_is_enough=False)[0]
    return None if pd.isna(time) else str(time.tz_localize(None))


@pytest.mark.parametrize(
    ("cell", "rules", "expected"),
    [
        ("2024-05-31T18:05:09.5", {}, "2024-05-31 18:05:09.500000"),
        ("2024/5/3 8:05", {}, "2024-05-03 08:05:00"),
        ("03/05/2024 12:05 AM", {"date_order": "dmy"}, "2024-05-03 00:05:00"),
        ("03/05/24 12:05:00 p.m.", {"date_order": "mdy"}, "2024-03-05 12:05:00"),
        ("1717178700", {}, "2024-05-31 18:05:00"),
        ("1717178700000", {"timezone": "America/Lima"}, "2024-05-31 13:05:00"),
        ("2024-05-31 18:05-05:00", {}, "2024-05-31 18:05:00"),
        ("2024-05-31 18:05+05:30", {"timezone": "UTC"}, "2024-05-31 12:35:00"),
        ("2024-05-31T18:05:00Z", {"timezone": "America/Lima"}, "2024-05-31 13:05:00"),
        ("2024-05-31 18:05", {"timezone": "America/Lima"}, "2024-05-31 18:05:00"),
        ("2024-05-31 18:05", {"timezone": "America/Lima", "source_timezone": "UTC"}, "2024-05-31 13:05:00"),
        ("2024-03-31 02:30", {"timezone": "Europe/Berlin"}, "2024-03-31 03:00:00"),
        ("2024-10-27 02:30", {"timezone": "Europe/Berlin"}, "2024-10-27 02:30:00"),
        *(
            (bad, {}, None)
            for bad in (
                "2024-05-31",
                "2024-02-30 10:00",
                "2024-05-31 25:00",
                "1970-01-01 00:00",
                "24-03-01 08:00",
                "x",
                None,
            )
        ),
    ],
)
def test_times(cell, rules, expected):
    assert read_time(cell, **rules) == expected


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "expected"),
    [
        (["$1,234.50", "-2", "1e3", "free"], False, [1234.5, -2, 1000, np.nan]),
        (["1.234,50 €", "1.234", "7,5"], False, [1234.5, 1234, 7.5]),
        (["1,234"], False, [1234]),
        (["1,234"], True, [1.234]),
        (["0.125", "1.250"], True, [0.125, 1.25]),
    ],
)
def test_numbers(cells, decimal_comma, expected):
    np.testing.assert_equal(parse_numbers(text(*cells), decimal_comma=decimal_comma).to_numpy(), expected)


def test_paths():
    paths = parse_paths(text("[[-8.6, 41.1],[-8.7,41.2]]", "LINESTRING (-8.6 41.1, -8.7 41.2)", "[[1,95]]", "[1,2]"))
    assert list(paths.fillna("")) == ["-8.6 41.1 -8.7 41.2"] * 2 + ["", ""]

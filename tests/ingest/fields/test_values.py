import numpy as np
import pandas as pd
import pytest

from ridegraph.ingest.fields.numbers.spellings import parse_numbers
from ridegraph.ingest.fields.places.paths import parse_paths
from ridegraph.ingest.fields.times.assembly import assemble_times
from ridegraph.ingest.fields.times.spellings import split_times
from ridegraph.ingest.schema.rules import ReadingRules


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
            (spelling, {}, "2024-05-31 18:05:00")
            for spelling in (
                "31 May 2024 18:05",
                "31-MAY-24 06.05.00.000 PM",
                "Friday, May 31st, 2024 at 6:05\u202fPM",
                "Fri May 31 2024 18:05:00 GMT+0200 (Central European Summer Time)",
                "31 de mayo de 2024 18:05",
                "31. Mai 2024, 18.05",
                "2024年5月31日 下午6:05",
                "20240531T180500Z",
                "20240531180500",
                "202405311805",
                "2024-05-31 18:05:00,000 +0000 UTC",
                "18:05 31/05/2024",
                "45443.7534722222",
                "45443,75347",
                "1717178700000000000",
            )
        ),
        ("2024-05-31 6:05 PM EDT", {}, "2024-05-31 18:05:00"),
        ("2024-05-31 18:05 CDT", {"timezone": "UTC", "source_timezone": "America/Chicago"}, "2024-05-31 23:05:00"),
        ("2024-05-31 18:05 CDT", {"timezone": "America/New_York"}, None),
        ("31 May 2024 18:05 GMT", {"timezone": "America/Lima"}, "2024-05-31 13:05:00"),
        ("2024053118", {}, "2024-05-31 18:00:00"),
        ("2024-05-31 24:00", {}, "2024-06-01 00:00:00"),
        *(
            (bad, {}, None)
            for bad in (
                "2024-05-31",
                "2024-02-30 10:00",
                "2024-05-31 25:00",
                "1970-01-01 00:00",
                "24-03-01 08:00",
                "x",
                "2024-05-31 13:00 AM",
                "31 Jui 2024 18:05",
                "45443",
                "1.71718E+12",
                "05:00.0",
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
        (
            ["(12.50)", "3-", "\u22124", "-$5", "Rs. 1,23,456", "7 USD", "1'234.5"],
            False,
            [-12.5, -3, -4, -5, 123456, 7, 1234.5],
        ),
        (["1\u00a0234,5", "R$ 12,00", "\uff11\uff12"], False, [1234.5, 12, 12]),
        (["10%", "0", "2.5 %"], False, [0.1, 0, 0.025]),
        (["10%", "3", "A12", "inf"], False, [np.nan, 3, np.nan, np.nan]),
        (["1,234"], False, [1234]),
        (["1,234"], True, [1.234]),
        (["0.125", "1.250"], True, [0.125, 1.25]),
    ],
)
def test_numbers(cells, decimal_comma, expected):
    np.testing.assert_equal(parse_numbers(text(*cells), decimal_comma=decimal_comma).to_numpy(), expected)


def test_a_long_column_of_times_is_read_in_batches_without_a_slip():
    times = pd.Series(pd.date_range("2024-01-01", periods=40_000, freq="min", tz="UTC", unit="us"))
    parts = split_times(times.dt.tz_localize(None).astype("str"))
    pd.testing.assert_series_equal(assemble_times(parts, ReadingRules(), day_is_enough=False), times)


def test_paths():
    paths = text(
        "[[-8.6, 41.1],[-8.7,41.2]]",
        "LINESTRING (-8.6 41.1, -8.7 41.2)",
        "SRID=4326;LINESTRING Z (-8.6 41.1 3, -8.7 41.2 4)",
        '{"type":"LineString","coordinates":[[-8.6,41.1,1717178700],[-8.7,41.2,1717178715]]}',
        "[1,2]",
    )
    assert list(parse_paths(paths).fillna("")) == ["-8.6 41.1 -8.7 41.2"] * 4 + [""]

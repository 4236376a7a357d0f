"""The same rides, saved in every usual form, give the same table."""

import bz2
import gzip
import io
import json
import zipfile

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.samples import read

TIMES, PLACES = ["start_at", "end_at"], ["start_lat", "start_lon", "end_lat", "end_lon"]
RIDES = pd.DataFrame(
    {
        "ride_id": ["r1", "r2", "r3", "r4"],
        "passenger_id": ["0017", "0017", "0230", "0042"],
        "driver_id": [501, 501, 502, None],
        "start_at": pd.to_datetime(["2024-05-01 08:00", "2024-05-02 00:00", "2024-05-13 23:55", "2024-06-04 12:30"]),
        "end_at": pd.to_datetime(["2024-05-01 08:20", "2024-05-02 00:20", "2024-05-14 00:05", None]),
        "start_lat": [-12.1005, -12.0905, -12.11, -12.125],
        "start_lon": [-77.0005, -77.03, -77.0105, -76.995],
        "end_lat": [-12.05, -12.0405, -12.1305, None],
        "end_lon": [-77.04, -77.1005, -77.02, None],
        "rating": [5, 4, None, None],
        "fare": [1210.5, 6.25, 12, None],
        "zone": ["Jesús María", 'the "old" town; north, east', "Breña", None],
    }
)


def spelled(rides, pattern):
    return rides.assign(**{name: rides[name].dt.strftime(pattern) for name in TIMES})


def counted(rides, since, unit):
    return rides.assign(**{name: (rides[name] - pd.Timestamp(since)) / pd.Timedelta(1, unit) for name in TIMES})


def apart(rides):
    parts = {"date": "%d/%m/%Y", "time": "%I:%M:%S %p"}
    split = {f"{name[:-3]}_{part}": rides[name].dt.strftime(form) for name in TIMES for part, form in parts.items()}
    return rides.drop(columns=TIMES).assign(**split)


def paired(rides, header, template):
    def pair(side):
        cells = [
            template.format(lat=lat, lon=lon)
            for lat, lon in zip(rides[f"{side}_lat"], rides[f"{side}_lon"], strict=True)
        ]
        return pd.Series(cells).where(rides[f"{side}_lat"].notna())

    return rides.drop(columns=PLACES).assign(**{f"pickup {header}": pair("start"), f"dropoff {header}": pair("end")})


def csv(rides, encoding="utf-8", **options):
    return rides.to_csv(**{"index": False} | options).encode(encoding)


def xlsx(rides, **options):
    buffer = io.BytesIO()
    rides.to_excel(buffer, index=False, engine="xlsxwriter", **options)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def nested(rides):
    rows = json.loads(rides.to_json(orient="records", date_format="iso"))
    for row in rows:
        row["pickup"] = {"lat": row.pop("start_lat"), "lng": row.pop("start_lon")}
    return json.dumps(rows, indent=1).encode()


DATES = {
    "iso": lambda rides: rides,
    "offset": lambda rides: spelled(rides, "%Y-%m-%dT%H:%M:%S-05:00"),
    "day first": lambda rides: spelled(rides, "%d.%m.%Y %H:%M:%S"),
    "month first": lambda rides: spelled(rides, "%m/%d/%y %I:%M:%S %p"),
    "month names": lambda rides: spelled(rides, "%b %d, %Y %H:%M:%S"),
    "epoch seconds": lambda rides: counted(rides, "1970-01-01", "s"),
    "epoch milliseconds": lambda rides: counted(rides, "1970-01-01", "ms"),
    "serials": lambda rides: counted(rides, "1899-12-30", "D"),
    "date and time": apart,
}
POINTS = {
    "columns": lambda rides: rides,
    "wkt": lambda rides: paired(rides, "location", "POINT ({lon} {lat})"),
    "geojson": lambda rides: paired(rides, "geometry", '{{"type": "Point", "coordinates": [{lon}, {lat}]}}'),
    "lat lon": lambda rides: paired(rides, "latlng", "({lat}, {lon})"),
}
CONTAINERS = {
    "csv": csv,
    "semicolons": lambda rides: csv(rides, sep=";", decimal=","),
    "bars and nulls": lambda rides: csv(rides, sep="|", na_rep="NULL"),
    "utf-16 tabs": lambda rides: csv(rides, "utf-16", sep="\t", lineterminator="\r\n"),
    "bom and quotes": lambda rides: csv(rides, "utf-8-sig", quoting=1, na_rep="N/A"),
    "gzip": lambda rides: gzip.compress(csv(rides)),
    "zip": lambda rides: zipped(**{"__MACOSX/._a.csv": b"\0", "README.txt": b"Hi", "may/a.csv": csv(rides)}),
    "xlsx": xlsx,
    "parquet": lambda rides: rides.to_parquet(),
    "json lines": lambda rides: rides.to_json(orient="records", lines=True, date_format="iso").encode(),
}
OTHERS = {
    "utf-16 with no mark": lambda rides: csv(rides, "utf-16-le"),
    "old mac line ends": lambda rides: csv(rides, lineterminator="\r"),
    "bz2": lambda rides: bz2.compress(csv(rides)),
    "nested json": nested,
    "an api's answer": lambda rides: b'{"count": 4, "data": ' + nested(rides) + b"}",
    "each line in one cell": lambda rides: csv(pd.DataFrame(csv(rides).decode().splitlines()), header=False),
    "title rows": lambda rides: b"Rides, May\nFrom:,2024-05-01,To:,2024-06-04\n\n" + csv(rides),
    "a title in a workbook": lambda rides: xlsx(
        pd.DataFrame([[None] * 12, [*rides], *rides.to_numpy()], columns=["Rides"] + [""] * 11), startcol=1
    ),
    "sep line": lambda rides: b"sep=;\n" + csv(rides, sep=";"),
    "empty rows": lambda rides: b"\n" + csv(rides).replace(b"\n", b"\n\n,,,,,,,,,,,\n"),
    "totals and a footer": lambda rides: csv(rides) + b"Total,,,,,,,,,9,USD 1228.75,\n\n(4 rows)\n",
    "joined exports": lambda rides: csv(rides[:2], "utf-8-sig") + csv(rides[2:], "utf-8-sig"),
    "row numbers": lambda rides: csv(rides, index=True),
    "a separator after each row": lambda rides: csv(rides).replace(b"\n", b",\n").replace(b",\n", b"\n", 1),
    "a column twice": lambda rides: csv(pd.concat([rides, rides["driver_id"]], axis=1)),
    "spaced capitals": lambda rides: csv(rides.rename(columns=lambda name: f" {name.upper().replace('_', ' ')} ")),
    "money": lambda rides: csv(rides.assign(fare=rides["fare"].map("S/ {:,.2f}".format, na_action="ignore"))),
    "protected ids": lambda rides: csv(rides.assign(passenger_id='="' + rides["passenger_id"] + '"')),
    "bare pairs": lambda rides: csv(paired(rides, "coordinates", "[{lon}, {lat}]")),
    "swapped columns": lambda rides: csv(
        rides.rename(columns=dict(zip(PLACES, [PLACES[i] for i in (1, 0, 3, 2)], strict=True)))
    ),
    "one date for both clocks": lambda rides: csv(
        apart(rides).drop(columns="end_date").rename(columns={"start_date": "Date"})
    ),
    "date and time in a workbook": lambda rides: xlsx(apart(rides).assign(start_date=rides["start_at"].dt.date)),
}
FORMS = {name: lambda rides, change=change: csv(change(rides)) for name, change in (DATES | POINTS).items()}
FORMS |= CONTAINERS | OTHERS


@pytest.fixture(scope="module")
def table_of(tmp_path_factory):
    file = tmp_path_factory.mktemp("forms") / "export"

    def table(content, **options):
        file.write_bytes(content)
        return read(file, **options).table

    return table


def assert_holds(table, rides):
    expected = rides.rename(columns={"zone": "f_zone"}).assign(
        driver_id=rides["driver_id"].astype("Int64"), **{name: rides[name].dt.tz_localize("UTC") for name in TIMES}
    )
    expected = expected.astype(table.dtypes[expected.columns]).sort_values(["start_at", "ride_id"], ignore_index=True)
    pd.testing.assert_frame_equal(
        table.dropna(axis=1, how="all"), expected.dropna(axis=1, how="all"), check_like=True, check_exact=True
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(table_of, form):
    assert_holds(table_of(FORMS[form](RIDES)), RIDES)


@pytest.mark.parametrize(
    ("zones", "encoding"),
    [
        (["北京", "朝阳区 A座", "王堃", "男"], "gbk"),
        (["conceição", "ação", "ação", "x"], "cp1252"),
        (["Ñuñoa", "São João", "€5", "Peña"], "cp1252"),
        (["Арбат", "Сокол", "Фили", "x"], "cp1251"),
    ],
)
def test_text_that_is_not_unicode_is_read_in_the_encoding_that_is_named(table_of, zones, encoding):
    assert table_of(csv(RIDES.assign(zone=zones), encoding), encoding=encoding)["f_zone"].tolist() == zones


ride = st.tuples(
    st.from_regex(r"0[0-9]{1,3}|p[a-z]{1,4}|[1-9][0-9]{18}", fullmatch=True),
    st.integers(1, 10**12),
    st.integers(0, 3 * 365 * 86400),
    st.integers(0, 7200),
    *[st.integers(0, 20_000)] * 4,
    st.none() | st.integers(1, 5),
    st.integers(0, 10**7),
    st.text("ab ,;|\t\"'\né北", max_size=8),
)


@pytest.mark.slow
@settings(max_examples=12, phases=[Phase.explicit, Phase.generate])  # shrinking would take minutes
@given(st.lists(ride, min_size=1, max_size=5), *(st.sampled_from(list(forms)) for forms in (DATES, POINTS, CONTAINERS)))
@example([("007", 1, 0, 0, 0, 0, 0, 0, None, 0, "")], "iso", "columns", "csv")
def test_any_rides_come_back_from_any_form(table_of, rows, dates, points, container):
    rides = pd.DataFrame(rows, columns=RIDES.columns[1:]).astype({"rating": float})
    start = pd.Timestamp("2022-01-01 00:00:01") + pd.to_timedelta(rides["start_at"] // 2 * 2, unit="s")  # no midnight
    rides = rides.assign(
        ride_id=[f"r{i}" for i in range(len(rides))],
        start_at=start,
        end_at=start + pd.to_timedelta(rides["end_at"] // 2 * 2, unit="s"),
        **{name: (rides[name] / 1e5 + (41 if "lat" in name else -8)).round(5) for name in PLACES},
        fare=rides["fare"] / 100,
        zone="z" + rides["zone"] + "z",
    )
    content = CONTAINERS[container](POINTS[points](DATES[dates](rides)))
    assert_holds(table_of(content, date_order="mdy" if dates == "month first" else "dmy"), rides)

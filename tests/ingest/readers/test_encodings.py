"""Text is read as UTF-8, UTF-16 or the encoding that was named. Nothing is guessed."""

import codecs
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridegraph import InputError
from ridegraph.ingest.readers.decoding import as_utf8
from ridegraph.ingest.readers.files import read_sheet
from tests.samples import RIDES, random_rides

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
NAMED = [None, "cp1252", "latin-1", "cp1251", "gbk", "utf-16-le", "utf-8-sig"]
LEGACY = [
    ("é", "cp1252"),
    ("São João", "Windows-1252"),
    ("Peña", "iso-8859-1"),
    ("Арбат Сокол Фили", "cp1251"),
    ("朝阳区", "gbk"),
    ("渋谷", "shift_jis"),
]


@pytest.fixture
def last_zone(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "zones.csv").write_bytes(content)
        return read_sheet(tmp_path / "zones.csv", encoding=encoding).cells.iloc[-1, -1]

    return read


def zones(last, plain_rows=0):
    return "id,zone\n" + "1,north\n" * plain_rows + f"2,{last}\n"


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize(("zone", "encoding"), LEGACY)
def test_other_text_is_refused_until_its_encoding_is_named(last_zone, zone, encoding, plain_rows):
    for ending in (b"", b"\n", b"\0", b"\0\0\0"):  # an even length makes it valid UTF-16
        content = zones(zone, plain_rows).encode(encoding) + ending
        with pytest.raises(InputError, match=rf"zones.csv, line {plain_rows + 2}: .*--encoding cp1252"):
            last_zone(content)
        assert last_zone(content, encoding) == zone


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("zone", ["x", "é", "Арбат", "一上朝阳区", "🚕🙂", "Ã©¤¤§±÷ÿÿÿ▒╬" * 40, "charset=cp1251 é"])
def test_no_named_encoding_garbles_unicode(last_zone, zone, encoding):
    for plain_rows in (0, 500):
        assert {last_zone(zones(zone, plain_rows).encode(encoding), named) for named in NAMED} == {zone}


def test_a_cell_that_mentions_the_named_encoding_does_not_make_it_apply(last_zone):
    assert last_zone(zones("charset=gbk 朝阳").encode(), "gbk") == "charset=gbk 朝阳"


cell = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=12)


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(cell, cell), min_size=1, max_size=4),
    st.sampled_from(["id,zone", "乘客上车,时间", "поездка;район", "\nid\tzone"]),
    st.sampled_from(UNICODE),
    st.sampled_from(NAMED),
)
def test_any_unicode_table_comes_back_whole(rows, header, encoding, named):
    text = "\n".join([header, *map(",".join, rows)])
    assert as_utf8(Path("zones.csv"), text.encode(encoding), named) == text.encode()


@pytest.mark.parametrize(
    ("content", "named", "message"),
    [
        (zones("Арбат Сокол").encode()[:-2], "cp1251", "line 2: the file is UTF-8, but is damaged"),
        (codecs.BOM_UTF8 + zones("é").encode("cp1252"), "cp1252", "line 2: the file is UTF-8, but is damaged"),
        (zones("é").encode("utf-16")[:-1], "cp1252", "not cp1252, UTF-8 or UTF-16"),
        (zones("é,").encode("cp1252"), "gbk", "not gbk, UTF-8 or UTF-16"),
        (zones("é").encode("utf-32"), None, "--encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", None, "not a text table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "cp1252", "not a text table"),
        (b"", None, "is empty"),
        (codecs.BOM_UTF8, None, "is empty"),
        (codecs.BOM_UTF16_LE, None, "is empty"),
    ],
)
def test_what_cannot_be_read_is_refused_for_the_right_reason(last_zone, content, named, message):
    with pytest.raises(InputError, match=message):
        last_zone(content, named)


@pytest.mark.parametrize("name", ["klingon", "rot13", "unicode_escape", "a\0"])
def test_an_unknown_encoding_is_refused_whatever_the_file(last_zone, name):
    for content in (RIDES.encode(), random_rides(2).to_parquet()):
        with pytest.raises(InputError, match=r"--encoding .* is not known"):
            last_zone(content, name)


@pytest.mark.slow
def test_a_large_file_costs_a_few_passes_over_its_bytes():
    content = zones("Peña", 25_000_000).encode()  # 200 MB
    started = time.process_time()
    content.decode().encode()
    one_pass = time.process_time() - started
    assert as_utf8(Path("zones.csv"), content, "cp1252") == content
    assert time.process_time() - started < 20 * one_pass

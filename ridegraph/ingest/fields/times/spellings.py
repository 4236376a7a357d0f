"""Taking written times apart into numbers, however they are spelled.

Nothing here needs the order of day and month, or a time zone. `assembly` puts the parts together with those.
"""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.schema.sheet import arrow, distinct, first_texts, is_typed

_WRITTEN = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?:(?P<late_year>\d{4})|(?P<short_year>\d\d)))"
    r"(?:[ T,_]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" *(?:(?P<half>[ap])\.? ?m\.?)?"
    r" *(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<offset_hours>[01]?\d):?(?P<offset_minutes>[0-5]\d)?)?)?$"
)
DASH = 3  # as a `mark`
_WORDS = ("mark", "half", "utc", "sign")  # the groups of _WRITTEN that are not numbers
_SMALL = ("year", "month", "day", "first", "second", "late_year", "short_year", "mark")  # whole, and exact in 32 bits
_FRACTION = re.compile(r"0(?:[.,][0-9]+)?")
_CLOCK = re.compile(
    r"(?i)(?:[上下]午 ?)?\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.? ?m\.?)?|\s*[ap]\.?m\.?|\.\d\d\.\d\d)"
    r"\s*(?:Z|UTC|GMT)?(?:[+-][\d:]+)?"
)
_REWRITES = (  # of lower-case text without accents, towards _WRITTEN
    (r"\p{Mn}", ""),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r" +(?:at|de|um|-) +|\s+", " "),
    (r"(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?日 ?", r"\1-\2-\3 "),
    (r"上午 ?([\d:]+)", r"\1 am"),
    (r"下午 ?([\d:]+)", r"\1 pm"),
    (r"^(\d\d?:[\d:]+(?: ?[ap]m)?),? (.*)", r"\2 \1"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)($|[t _])", r"\1-\2-\3\4"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(\d{4}|\d{6})$", r"\1-\2-\3 \4"),
    (r"^(\d{4}-\d\d-\d\d)[t _](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{4}-\d\d-\d\d)[t _](\d\d)(\d\d)($|[z+-])", r"\1 \2:\3\4"),
    (r" (\d\d?)\.(\d\d)\.(\d\d)($|[ .])", r" \1:\2:\3\4"),
    (r" (\d\d?)[h.](\d\d)($| ?[ap]m)", r" \1:\2\3"),
    (r" (\d\d?) ?([ap]\.?m\.?)$", r" \1:00 \2"),
    (r"(:\d\d),(\d+)", r"\1.\2"),
    (r"([+-]\d\d:?\d\d) ?(?:[a-z]{3,5}|\(.*\)|\[.*\])$", r"\1"),
    (r"(:\d\d|[ap]m) [a-z]{1,3}[a-ln-z]t$", r"\1"),  # a zone's abbreviation, but not GMT
    (r"^([a-z]{3,})\.?[ /-](\d\d?)(?:, ?|[ /-])(\d{4}|\d\d)\b", r"\2 \1 \3"),
    (r"^(\d{4})[ /-]([a-z]{3,})\.?[ /-](\d\d?)\b", r"\3 \2 \1"),
    (r" $", ""),
)
_NAMED = r"^(?P<day>\d\d?)\.?[ /-]?(?P<month>[a-z]{3,})\.?,?[ /-]?(?P<year>\d{4}|\d\d)(?:$|[ ,:t]+(?P<rest>.*))"
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "januar februar marz april mai juni juli august september oktober november dezember",
)
_HOURLY = r"20[0-3]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])"
_EPOCH = r"(?:\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(?:[.,]\d+)?|\d\.\d{9,}[eE]\+?(?:0?9|12)"
_BATCH = 2**15  # cells: the text of their sixteen parts then stays in the cache
_SERIAL_ZERO = np.datetime64("1899-12-30", "s")  # a spreadsheet counts days from here, so 36526 is 2000-01-01


def _months() -> dict[str, str]:
    """Return the month's number for each beginning of its name, from three letters on, that can mean no other."""
    meanings = defaultdict(set)
    for names in _MONTH_NAMES:
        for number, name in enumerate(names.split(), 1):
            for length in range(3, len(name) + 1):
                meanings[name[:length]].add(str(number))
    return {start: min(numbers) for start, numbers in meanings.items() if len(numbers) == 1}


_MONTHS = _months()


def split_times(text: pd.Series) -> pd.DataFrame:
    """Take each cell of a column of times apart.

    Returns:
        A frame indexed like `text`, whose numbers are missing where a cell has no such part. Its columns are:

        - `text`: the cell.
        - `year`, `month`, `day`: a date whose order is certain.
        - `first`, `second`, and `late_year` or `short_year`: a date whose order is open, such as 03/04/2024 or
            03/04/24.
        - `mark`: what separates the numbers of such a date: 1 for a slash, 2 for a point, `DASH`, or else 0.
        - `clock`: the seconds after midnight.
        - `half`: whether AM or PM was given.
        - `offset`: the seconds ahead of UTC.
        - `epoch`: the seconds since 1970, for a cell that counts them or their fractions.
        - `respelled`: whether the cell has none of the usual spellings.
    """
    spellings, row = distinct(text)  # a day has only so many seconds
    parts = {name: values[row] for name, values in _split(spellings).items()}
    cells = spellings.array.take(row) if is_typed(text) else text.array
    return pd.DataFrame({"text": cells, **parts}, index=text.index, copy=False)


def _split(text: pd.Series) -> dict[str, np.ndarray]:
    """Return the parts of distinct cells, trying epochs, spreadsheet serials and rewrites on the unusual ones."""
    parts = _parts(arrow(text)) | {"epoch": np.full(len(text), np.nan), "respelled": np.zeros(len(text), bool)}
    unread = np.flatnonzero(text.notna().to_numpy() & np.isnan(parts["year"]) & np.isnan(parts["first"]))
    if len(unread):
        other, parts["respelled"][unread] = text.iloc[unread], True
        if other.str.fullmatch(_HOURLY).all():  # 2024053118, which as an epoch would be in the 2030s
            other += "00"
        epoch = other.str.fullmatch(_EPOCH) & ~other.str.fullmatch(_HOURLY + r"[0-5]\d")
        serial = other.str.fullmatch(r"\d{5}(?:[.,]\d+)?")
        number = other.where(epoch | serial).str.replace(",", ".").astype("double[pyarrow]").astype("float64")
        seconds = number[epoch].to_numpy()
        parts["epoch"][unread[epoch]] = seconds / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], seconds)
        for chosen, cells, spell in ((serial, number, _from_serials), (~epoch & ~serial, other, _respelled)):
            if chosen.any():
                for name, values in _parts(arrow(spell(cells[chosen]))).items():
                    parts[name][unread[chosen]] = values
    return parts | {name: parts[name].astype(np.float32) for name in _SMALL}


def holds_clocks(text: pd.Series) -> bool:
    """Say whether a column gives times of day with no date, perhaps as a spreadsheet's fractions of a day."""
    sample = first_texts(text).tolist()
    is_fractions = len(set(sample)) > 1 and all(map(_FRACTION.fullmatch, sample))
    return is_fractions or 2 * sum(map(bool, map(_CLOCK.fullmatch, sample))) > len(sample)


def holds_days(text: pd.Series) -> bool:
    """Say whether a column gives dates with no time of day but midnight."""
    parts = split_times(first_texts(text))
    return bool((parts["year"].notna() | parts["first"].notna()).mean() > 0.5 and not (parts["clock"] > 0).any())


def holds_instants(text: pd.Series) -> bool:
    """Say whether a column gives dates with their times of day."""
    parts = split_times(first_texts(text))
    return bool((parts["clock"] > 0).any() or parts["epoch"].notna().any())


def with_clocks(days: pd.Series, clocks: pd.Series) -> pd.DataFrame:
    """Return the parts, as `split_times` does, of times whose dates and times of day are in two columns."""
    written = "2000-01-01 " + clocks.str.replace(r"^([0-9]{1,2})(?:\.0)?$", r"\1:00", regex=True)
    if (fraction := clocks.str.fullmatch(r"0[.,][0-9]+")).any():
        written[fraction] = _from_serials(36526 + clocks[fraction].str.replace(",", ".").astype("float64"), timed=True)
    clock = split_times(written)[["clock", "half", "offset"]]
    return split_times(days).assign(**clock, text=(days.fillna("") + " " + clocks).fillna(days), epoch=np.nan)


def _parts(cells: pa.Array) -> dict[str, np.ndarray]:
    """Return the parts of the cells that match `_WRITTEN`. An impossible hour, such as 13 AM, is infinite."""
    if len(cells) > _BATCH:
        batches = [_parts(cells[start : start + _BATCH]) for start in range(0, len(cells), _BATCH)]
        return {name: np.concatenate([batch.pop(name) for batch in batches]) for name in list(batches[0])}
    matched = pc.extract_regex(cells, _WRITTEN)
    found = {
        part.name: pc.if_else(pc.equal(column, ""), None, column)
        for part, column in zip(matched.type, matched.flatten(), strict=True)
    }
    parts = {name: np.array(column.cast(pa.float64())) for name, column in found.items() if name not in _WORDS}

    def says(name: str, *words: str) -> np.ndarray:
        return np.array(pc.is_in(found[name], pa.array(words, pa.large_string())))

    hour, half = parts.pop("hour"), np.array(found["half"].is_valid())
    afternoon = says("half", "p", "P")
    hour = np.where(half & (hour <= 12), hour % 12 + 12 * afternoon, np.where(half & ~afternoon, np.inf, hour))
    offset = parts.pop("offset_hours") * 3600 + np.nan_to_num(parts.pop("offset_minutes")) * 60
    clock = hour * 3600 + parts.pop("minute") * 60 + np.nan_to_num(parts.pop("seconds"))
    offset = np.where(says("sign", "-"), -offset, offset)
    offset[np.array(found["utc"].is_valid()) & np.isnan(offset)] = 0
    mark = np.select([says("mark", "/"), says("mark", "."), says("mark", "-")], [1, 2, DASH])
    return parts | {"mark": mark, "clock": clock, "half": half, "offset": offset}


def _from_serials(serials: pd.Series, *, timed: bool = False) -> pd.Series:
    """Write a spreadsheet's counts of days as ISO times.

    A whole count is midnight among fractions or if `timed`, and otherwise a date alone.
    """
    times = _SERIAL_ZERO + np.round(serials.to_numpy() * 86400).astype("timedelta64[s]")
    unit = "s" if timed or (serials % 1).any() else "D"
    return pd.Series(np.datetime_as_string(times.astype(f"datetime64[{unit}]")), index=serials.index, dtype="str")


def _respelled(text: pd.Series) -> pd.Series:
    """Rewrite unusual spellings, such as those with the month's name, so that `_WRITTEN` can match them."""
    cells = pc.utf8_lower(pc.utf8_normalize(arrow(text), "NFKD"))
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    day, month, year, rest = (pd.Series(part, dtype="str") for part in pc.extract_regex(cells, _NAMED).flatten())
    year = year.mask(year.str.len() == 2, pd.Series(np.where(year < "69", "20", "19"), dtype="str") + year)
    named = year + "-" + month.map(_MONTHS).astype("str") + "-" + day + " " + rest
    return named.str.strip().fillna(pd.Series(cells, dtype="str"))

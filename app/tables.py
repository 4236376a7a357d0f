"""Showing a table with readable headers and numbers, and offering it for download."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import pandas as pd
import streamlit as st

from app import address
from app.text import aside
from ridegraph.views import network
from ridegraph.views.entities.history import ENTITIES
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot
from ridegraph.views.tables import as_csv, flattened

_SHOWN = 2000
_LONG_ID, _ID_END = 16, 6
_ID_COLUMN = re.compile(rf"(?:^|_)({'|'.join(ENTITIES)})(?:_id)?$")
_PERCENT = ("probability", "share", "rate", "support")
_WORDS = {"mse": "MSE", "auc": "AUC", "sd": "SD", "utc": "(UTC)"}
_HEADERS = {
    "unhappy_probability": "Chance unhappy",
    "start_at": "Started",
    "at": "When",
    "leave_probability": "Chance of leaving",
}


def table(
    frame: pd.DataFrame,
    name: str | None,
    columns: Mapping[str, Any] | None = None,
    *,
    raw: bool = False,
    lines: int = 1,
    first: Sequence[str] = (),
    links: Mapping[str, str] | None = None,
) -> None:
    """Draw a table's first 2,000 rows, and a button that downloads all of them.

    In a text column with a name like `driver`, `passenger_id` or `from_spot`, each id is a link to its page. Where
    there is also a column such as `from_spot_name`, the link reads as that.

    Args:
        frame: The table.
        name: The download's file name, without ".csv", or None for no download.
        columns: Streamlit's settings for some columns, to replace those that are worked out here.
        raw: Whether to leave all headers and formats as they are.
        lines: The lines of text that a row has room for.
        first: Columns to show ahead of the rest. The download keeps the table's own order.
        links: Other columns of ids, each with the page that it leads to, such as `{"id": "driver"}`.
    """
    shown = flattened(frame.head(_SHOWN))
    shown = shown[[*first, *shown.columns.drop(list(first))]] if first else shown
    settings = {} if raw else {column: _setting(column, shown[column]) for column in shown} | dict(columns or {})
    for column, page in (_id_columns(shown) | dict(links or {})).items():
        if column not in (columns or {}):
            words = shown.pop(f"{column}_name") if f"{column}_name" in shown else _shortened(shown[column])
            header = column if raw else _header(column)
            settings[column] = st.column_config.LinkColumn(header, display_text="([^=#]*)$", alignment="left")
            shown[column] = _addresses(page, shown[column], words)
    for column, setting in settings.items():  # a step cuts digits off, where the figures elsewhere are rounded
        kind = setting.get("type_config") or {} if isinstance(setting, dict) else {}
        if kind.get("format") == "percent" and kind.get("step") and column in shown:
            shown[column] = shown[column].astype(float).round(round(-math.log10(kind["step"])))
    row = 35 if lines == 1 else 22 * lines + 6
    height = row * min(len(shown), 10 if lines == 1 else 8) + 38
    st.dataframe(shown, hide_index=True, column_config=settings, placeholder="", height=height, row_height=row)
    with st.container(horizontal=True, vertical_alignment="center"):
        if name:
            download(frame, name)
        if len(frame) > _SHOWN:
            download_hint = " The download has them all." if name else ""
            aside(f"The first {_SHOWN:,} of {len(frame):,} rows are shown.{download_hint}")


def with_spot_names(snapshot: Snapshot, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table with the names of its spots, by area and hours, for `table` to show in place of their ids."""
    spots = [column for column, page in _id_columns(frame).items() if page == "spot"]
    return frame.assign(**{f"{name}_name": frame[name].map(network.spot_places(snapshot)["name"]) for name in spots})


def figures(values: Mapping[str, str]) -> None:
    """Draw a row of headline figures, each under its label. The row wraps on a narrow screen."""
    with st.container(horizontal=True):
        for label, value in values.items():
            st.metric(label, value, border=True)


def download(
    rows: pd.DataFrame | Callable[[], pd.DataFrame], name: str, label: str = "Download CSV", *, main: bool = False
) -> None:
    """Offer a table as a CSV file. If `rows` is a function, it is called when the button is pressed."""
    st.download_button(
        label,
        lambda: as_csv(rows() if callable(rows) else rows),
        f"{name}.csv",
        "text/csv",
        name,
        on_click="ignore",
        type="primary" if main else "secondary",
        icon=":material/download:",
    )


def _id_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Return the page that each column of ids leads to, by the column's name."""
    named = {column: _ID_COLUMN.search(str(column).lower()) for column in frame}
    return {
        column: found[1]
        for column, found in named.items()
        if found and pd.api.types.infer_dtype(frame[column]) == "string"
    }


def _addresses(page: str, ids: pd.Series, words: pd.Series | None) -> pd.Series:
    """Return the address of each id's page. A link shows the end of its address, so any `words` go there."""
    ids = ids.astype("str").map(lambda identity: address.to(page, id=identity), na_action="ignore").astype("str")
    if words is None:
        return ids
    return ids + ("#" + words.map(lambda text: quote(text, safe=""), na_action="ignore").astype("str")).fillna("")


def _shortened(ids: pd.Series) -> pd.Series | None:
    """Return ids with the middle cut out of the long ones, as ids often share their start. None if all are short."""
    ids = ids.astype("str")
    is_long = ids.str.len() > _LONG_ID
    return ids.mask(is_long, ids.str[:_ID_END] + "…" + ids.str[-_ID_END:]) if is_long.any() else None


def _header(name: str) -> str:
    words = " ".join(_WORDS.get(word, word) for word in plain(name.removesuffix("_id")).split())
    return _HEADERS.get(name) or words[:1].upper() + words[1:]


def _setting(name: str, values: pd.Series) -> Any:
    """Return a column's header in words, with a format that suits its name and its values."""
    header = _header(name)
    if pd.api.types.is_datetime64_any_dtype(values):
        return st.column_config.DatetimeColumn(header, format="YYYY-MM-DD HH:mm")
    if pd.api.types.is_integer_dtype(values):
        return st.column_config.NumberColumn(header, format="localized")
    if not pd.api.types.is_float_dtype(values):
        return st.column_config.Column(header)
    if name.endswith(_PERCENT) and values.dropna().between(0, 1).all():
        return st.column_config.NumberColumn(header, format="percent", step=0.001)
    if name in ("lat", "lon"):
        decimals = 4
    elif (values.dropna() % 1 == 0).all() and not name.startswith(("mean", "predicted")):
        decimals = 0
    else:
        decimals = 3 if values.abs().max() < 2 else 2
    return st.column_config.NumberColumn(header, format=f"%,.{decimals}f")

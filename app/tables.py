"""Showing a table with readable headers and numbers, and offering it for download."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from app.text import aside
from ridegraph.views.names import plain
from ridegraph.views.tables import as_csv, flattened

_SHOWN = 2000
_LONG_ID = 16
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
) -> None:
    """Draw a table's first 2,000 rows, and a button that downloads all of them.

    Args:
        frame: The table.
        name: The download's file name, without ".csv", or None for no download.
        columns: Streamlit's settings for some columns, to replace those that are worked out here.
        raw: Whether to leave all headers and formats as they are.
        lines: The lines of text that a row has room for.
        first: Columns to show ahead of the rest. The download keeps the table's own order.
    """
    shown = flattened(frame.head(_SHOWN))
    shown = shown[[*first, *shown.columns.drop(list(first))]] if first else shown
    settings = {} if raw else {column: _setting(column, shown[column]) for column in shown} | dict(columns or {})
    row = 35 if lines == 1 else 22 * lines + 6
    height = row * min(len(shown), 10 if lines == 1 else 8) + 38
    st.dataframe(shown, hide_index=True, column_config=settings, placeholder="", height=height, row_height=row)
    with st.container(horizontal=True, vertical_alignment="center"):
        if name:
            download(frame, name)
        if len(frame) > _SHOWN:
            download_hint = " The download has them all." if name else ""
            aside(f"The first {_SHOWN:,} of {len(frame):,} rows are shown.{download_hint}")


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


def _setting(name: str, values: pd.Series) -> Any:
    """Return a column's header in words, with a format that suits its name and its values."""
    words = " ".join(_WORDS.get(word, word) for word in plain(name.removesuffix("_id")).split())
    header = _HEADERS.get(name) or words[:1].upper() + words[1:]
    if pd.api.types.is_datetime64_any_dtype(values):
        return st.column_config.DatetimeColumn(header, format="YYYY-MM-DD HH:mm")
    if pd.api.types.is_integer_dtype(values):
        return st.column_config.NumberColumn(header, format="localized")
    if not pd.api.types.is_float_dtype(values):
        is_long_id = name.endswith("_id") and (values.astype("str").str.len() > _LONG_ID).any()
        return st.column_config.Column(header, width=120 if is_long_id else None)
    if name.endswith(_PERCENT) and values.dropna().between(0, 1).all():
        return st.column_config.NumberColumn(header, format="percent", step=0.001)
    if name in ("lat", "lon"):
        decimals = 4
    elif (values.dropna() % 1 == 0).all():
        decimals = 0
    else:
        decimals = 3 if values.abs().max() < 2 else 2
    return st.column_config.NumberColumn(header, format=f"%.{decimals}f")

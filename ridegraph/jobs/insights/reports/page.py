"""A report as one HTML page that can be mailed. Its charts are inline SVG, so it has no script and loads nothing."""

import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.jobs.insights.reports import wording
from ridegraph.results import PeriodReport

_TREND_BOX = {"left": 44, "right": 712, "top": 24, "bottom": 196}  # in the picture's own units
_BARS_FROM, _BARS_TO = 250, 690
_LONGEST_LABEL = 32


def check_page_name(path: Path) -> None:
    """Raise `InputError` unless `path` can name an HTML file."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in .html, or use --json for the figures.")


def write_page(report: PeriodReport, path: Path) -> None:
    """Write a report's page. The file appears whole or not at all."""
    content = as_page(report)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(content, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_page(report: PeriodReport) -> str:
    """Return a report as HTML. Ids and names from the user's data are escaped."""
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source).render(
        report=report,
        wording=wording,
        trend=_trend_chart(report),
        parts=_bar_chart(report.parts, [wording.CAUSES[part["cause"]] for part in report.parts]),
        movers=_bar_chart(report.movers, [wording.mover_name(mover) for mover in report.movers]),
    )


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    """Return the function that takes values from `low` to `high` to places from `start` to `end`."""
    return lambda value: round(float(np.interp(value, [low, high], [start, end])), 1)


def _ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers of stars, from at most `low` to at least `high`."""
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, np.ceil(high - low)) if high - low <= 6 * step)
    first = np.floor(low / step + 1e-9)
    return (np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1) * step).round(2).tolist()


def _bar_chart(rows: list[dict[str, Any]], labels: list[str]) -> dict[str, Any]:
    """Return the places of a bar and an interval for each part or mover, and of the axis's ticks."""
    ends = [0, *(row[key] for row in rows for key in ("stars", "stars_low", "stars_high") if row[key] is not None)]
    ticks = _ticks(min(ends), max(ends))
    x = _scale(ticks[0], ticks[-1], _BARS_FROM, _BARS_TO)
    bars = [
        {
            "label": label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 9]}…{label[-8:]}",
            "ends": sorted([x(0), x(row["stars"])]),
            "interval": row["stars_low"] is not None and [x(row["stars_low"]), x(row["stars_high"])],
            "colour": "#b9bfca" if not wording.is_clear(row) else "#f08c2e" if row["stars"] < 0 else "#2a7de1",
        }
        for row, label in zip(rows, labels, strict=True)
    ]
    return {"bars": bars, "ticks": [(x(tick), f"{tick:+g}" if tick else "0") for tick in ticks]}


def _trend_chart(report: PeriodReport) -> dict[str, Any] | None:
    """Return the places of the trend's line, its band, the two periods and the ticks, or None if it has no line."""
    if len(report.trend) < 2:
        return None
    trend, box = pd.DataFrame(report.trend).astype({"margin": float}), _TREND_BOX
    days = pd.to_datetime(trend["from"]).map(pd.Timestamp.toordinal)
    step, margin = days.diff().min(), trend["margin"].fillna(0)
    low, high = (trend["mean"] - margin).clip(1, 5), (trend["mean"] + margin).clip(1, 5)
    ticks = _ticks(min(trend["mean"].min(), low.quantile(0.1)), high.max())  # one thin week must not flatten the rest
    x = _scale(days.min(), days.max() + step, box["left"], box["right"])
    y = _scale(ticks[0], ticks[-1], box["bottom"], box["top"])

    def points(values: pd.Series) -> list[str]:
        return [f"{x(day + step / 2)},{y(value)}" for day, value in zip(days, values, strict=True)]

    periods = {label: parse_period(label, "--period") for label in (report.against, report.period)}
    dated = days.iloc[:: -(-len(days) // 7)]
    return box | {
        "step": "day" if step < 7 else "week",
        "line": " ".join(points(trend["mean"])),
        "band": " ".join(points(high) + points(low)[::-1]),
        "periods": [(name, x(span.first.toordinal()), x(span.last.toordinal() + 1)) for name, span in periods.items()],
        "stars": [(y(tick), f"{tick:g}") for tick in ticks],
        "dates": [(x(day), f"{pd.Timestamp.fromordinal(day):%d %b}".lstrip("0")) for day in dated],
    }

"""How a result shows at a prompt and in a notebook: its figures, and only the first rows of anything long."""

import reprlib
from collections.abc import Iterator, Sized
from dataclasses import fields
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_ROWS, _COLUMNS, _CELL = 10, 24, 80
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxlist, _SHORT.maxdict, _SHORT.maxstring, _SHORT.maxother = 3, 5, 8, 200, _CELL


class Displayed:
    """The base of the results, which are dataclasses. It keeps their `repr` short, and gives them one in HTML."""

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Displayed.__repr__  # type: ignore[method-assign]  # or `dataclass` would write a full one

    def __repr__(self) -> str:
        shown = (f"{name}={_short(value)}" for name, value in self._fields())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        """Return a table of the fields that hold something. Jupyter calls this."""
        rows = "".join(
            f'<tr><th>{name}</th><td style="text-align: left">{_as_html(value)}</td></tr>'
            for name, value in self._fields()
            if value is not None and not (isinstance(value, Sized) and not len(value))
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"

    def _fields(self) -> Iterator[tuple[str, Any]]:
        return ((field.name, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]


def first_rows_as_html(frame: "pd.DataFrame", total: int | None = None) -> str:
    """Return the first rows of a table as HTML, with its text escaped, and say how many of `total` those are."""
    total = len(frame) if total is None else total
    shown = frame.head(_ROWS).astype(object).map(_cell).rename(columns=_cell)
    more = f"<p>The first {len(shown)} of {total:,} rows.</p>" if total > len(shown) else ""
    return shown.to_html(index=False, max_cols=_COLUMNS, border=0) + more


def _short(value: Any) -> str:
    if hasattr(value, "columns") and isinstance(value, Sized):
        return f"<frame of {len(value):,} rows>"
    return repr(value) if isinstance(value, Displayed) else _SHORT.repr(value)


def _as_html(value: Any) -> str:
    import pandas as pd

    if isinstance(value, Displayed):
        return value._repr_html_()
    if isinstance(value, pd.DataFrame):
        return first_rows_as_html(value)
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        return first_rows_as_html(pd.DataFrame(value[:_ROWS]), len(value))
    if not isinstance(value, list | dict):
        return escape(_cell(value, 500))
    lines = value
    if isinstance(value, dict):
        lines = [f"{key}: {text}" for key, item in value.items() if (text := _cell(item, 200))]
    more = [f"and {len(lines) - 2 * _ROWS:,} more"] if len(lines) > 2 * _ROWS else []
    return "<br>".join(escape(_cell(line, 500)) for line in [*lines[: 2 * _ROWS], *more])


def _cell(value: Any, most: int = _CELL) -> str:
    """Return a value as text of at most `most` characters, with fractions rounded and a missing value blank."""
    import pandas as pd

    if isinstance(value, dict):
        text = ", ".join(f"{key} {_cell(item)}" for key, item in list(value.items())[: 2 * _ROWS])
    elif isinstance(value, list | tuple):
        text = ", ".join(map(_cell, value[: 2 * _ROWS]))
    elif pd.isna(value) is True:
        text = ""
    else:
        text = str(round(value, 4)) if isinstance(value, float) and abs(value) >= 1e-4 else str(value)
    return text if len(text) <= most else f"{text[: most - 3]}..."

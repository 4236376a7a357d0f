"""What every command does around its work: results on stdout; progress, warnings and errors on stderr."""

import atexit
import codecs
import gc
import io
import json
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

import ridegraph
from ridegraph.errors import InputError, InputWarning, RideGraphError

if TYPE_CHECKING:
    import pandas as pd

_PREVIEW_ROWS = 40
_QUIET_SECONDS = 10


class Terminal:
    def __init__(self, workspace: Path | None, as_json: bool, out: Path | None) -> None:
        self._workspace, self._as_json, self._out = workspace, as_json, out
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
        )
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        self._stage: tuple[str, TaskID] | None = None

    @property
    def workspace(self) -> "ridegraph.Workspace":
        return ridegraph.Workspace(self._workspace, progress=self.progress)

    def progress(self, stage: str, done: int, total: int) -> None:
        """A bar on a terminal; in a log, one line for each stage once the work proves long."""
        if self._stage is None or self._stage[0] != stage:
            if self._stage:
                self._bar.remove_task(self._stage[1])
            self._stage = stage, self._bar.add_task(stage, total=None)
            if self._bar.console.is_terminal:
                self._bar.start()
            elif time.monotonic() > self._quiet_until:
                self._say(f"{stage}...", error=True)
        self._bar.update(self._stage[1], completed=done, total=total or None)

    def warn(self, messages: Iterable[object]) -> None:
        for message in messages:
            self._say(f"Warning: {message}", error=True)

    def show(self, result: Mapping[str, Any], text: str) -> None:
        self.end_progress()
        self._say(json.dumps(result) if self._as_json else text)

    def show_table(self, frame: "pd.DataFrame", result: Mapping[str, Any] | None = None, text: str = "") -> None:
        """Write a table to --out, else print it. `result` replaces the default JSON, and `text` the printed table."""
        from ridegraph.export import write_table

        if self._out:
            write_table(frame, self._out)
            written = {"out": str(self._out), "rows_written": len(frame)}
            self.show(
                {"columns": list(frame), **(result or {}), **written}, f"Wrote {len(frame):,} rows to {self._out}"
            )
        elif self._as_json:
            rows = json.loads(frame.to_json(orient="values", date_format="iso", date_unit="s"))
            self.show(result or {"columns": list(frame), "rows": rows}, "")
        elif text:
            self.show({}, text)
        else:
            more = (
                f"\n... {len(frame):,} rows in all. Add --out FILE to save them." if len(frame) > _PREVIEW_ROWS else ""
            )
            self.show({}, preview(frame.head(_PREVIEW_ROWS)) + more)

    def fail(self, message: str) -> None:
        self.end_progress()
        self._say(f"Error: {' '.join(message.splitlines())}", error=True)
        if self._as_json:
            self._say(json.dumps({"error": message}))

    def end_progress(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _say(self, text: str, *, error: bool = False) -> None:
        # Text from a user's file must not be able to steer the terminal.
        plain = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
        typer.echo(plain, file=sys.stderr if error else sys.stdout)


def preview(frame: "pd.DataFrame") -> str:
    return frame.to_string(index=False, max_cols=12, max_colwidth=100, na_rep="") if len(frame) else "No rows."


@contextmanager
def terminal(workspace: Path | None, as_json: bool, debug: bool, out: Path | None = None) -> Iterator[Terminal]:
    """Turns any failure into one line and an exit code: 2 for bad input, else 1."""
    _spare_full_collections()
    _print_any_text()
    screen = Terminal(workspace, as_json, out)
    try:
        with warnings.catch_warnings():
            if not debug:
                warnings.simplefilter("ignore")  # libraries' notices to programmers
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = lambda message, *args, **kwargs: screen.warn([message])
            if out:
                from ridegraph.export import check_destination

                check_destination(out)
            yield screen
    except BrokenPipeError:
        raise  # the reader has gone, as with `| head`; Typer ends quietly
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        screen.fail(_explain(error))
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        screen.end_progress()


def _print_any_text() -> None:
    """An ASCII locale, as under cron, is one that nobody set, so it gets UTF-8. Others escape what they cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_ascii = codecs.lookup(stream.encoding).name == "ascii"
            stream.reconfigure(encoding="utf-8" if is_ascii else stream.encoding, errors="backslashreplace")


def _spare_full_collections() -> None:
    """Each walks the million objects of pandas and torch, and Python makes several as they load and at exit."""
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)


def _explain(error: BaseException) -> str:
    if isinstance(error, RideGraphError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free disk space."
    return f"Unexpected {type(error).__name__}: {error}. Run again with --debug to see where."

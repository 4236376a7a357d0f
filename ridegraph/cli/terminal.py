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
from ridegraph.destination import Destination
from ridegraph.errors import InputError, InputWarning, RideGraphError

if TYPE_CHECKING:
    import pandas as pd

_PREVIEW_ROWS = 40
_QUIET_SECONDS = 10
_URL_PASSWORD = re.compile(r"(\w:/{1,2}[^\s:/]*:)\S+@")


class Terminal:
    """One command's workspace and output. Commands get it from `terminal()`.

    Args:
        workspace: The folder of `--workspace`, or None for the default.
        as_json: Whether results are printed as JSON instead of text.
        out: Where `show_table` writes: the file of `--out`, the table of `--out-sql`, or both.
    """

    def __init__(self, workspace: Path | None, as_json: bool, out: Destination | None) -> None:
        self._workspace, self._as_json, self._out = workspace, as_json, out
        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        self._stage: tuple[str, TaskID] | None = None

    @property
    def workspace(self) -> "ridegraph.Workspace":
        """The command's workspace, which reports its progress to this terminal."""
        return ridegraph.Workspace(self._workspace, progress=self.progress)

    def progress(self, stage: str, done: int, total: int) -> None:
        """Show that `done` of a stage's `total` steps are finished. A total of 0 means that it is unknown.

        A terminal gets a bar. A log gets one line for each stage, once the work has proved long.
        """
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
        """Print each message as a warning on stderr."""
        for message in messages:
            self._say(f"Warning: {message}", error=True)

    def show(self, result: Mapping[str, Any], text: str) -> None:
        """Print the command's outcome on stdout: `result` with `--json`, and otherwise `text`."""
        self.end_progress()
        self._say(json.dumps(result) if self._as_json else text)

    def show_table(self, frame: "pd.DataFrame", result: Mapping[str, Any] | None = None, text: str = "") -> None:
        """Write a table to where `--out` and `--out-sql` say, or print it if neither is given.

        Args:
            frame: The table.
            result: The JSON to print instead of the table's rows.
            text: The text to print instead of the table's first rows.
        """
        from ridegraph.export import write_table

        if self._out:
            write_table(frame, self._out)
            written = {"out": str(self._out), "rows_written": len(frame)}
            message = f"Wrote {len(frame):,} rows to {self._out}"
            self.show({"columns": list(frame), **(result or {}), **written}, message)
        elif self._as_json:
            rows = json.loads(frame.to_json(orient="values", date_format="iso", date_unit="s"))
            self.show(result or {"columns": list(frame), "rows": rows}, "")
        elif text:
            self.show({}, text)
        else:
            more = f"\n... {len(frame):,} rows in all. Add --out FILE to save them."
            self.show({}, preview(frame.head(_PREVIEW_ROWS)) + (more if len(frame) > _PREVIEW_ROWS else ""))

    def show_change(self, result: Mapping[str, Any], text: str, dry_run: bool) -> None:
        """Print what a command removed or merged, as `show` does, and add that nothing changed if it was a dry run."""
        self.show(result, f"{text} This was a dry run: nothing was changed." if dry_run else text)

    def fail(self, message: str) -> None:
        """Print an error as one line on stderr, and with `--json` also as an object on stdout."""
        self.end_progress()
        message = _URL_PASSWORD.sub(r"\1***@", message)  # as when a database's URL is given in a file's place
        self._say(f"Error: {' '.join(message.splitlines())}", error=True)
        if self._as_json:
            self._say(json.dumps({"error": message}))

    def end_progress(self) -> None:
        """Remove the progress bar, if one is showing."""
        if self._bar.live.is_started:
            self._bar.stop()

    def _say(self, text: str, *, error: bool = False) -> None:
        # Text from a user's file must not be able to steer the terminal.
        plain = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
        typer.echo(plain, file=sys.stderr if error else sys.stdout)


def preview(frame: "pd.DataFrame") -> str:
    """Return a table as aligned text, with at most 12 columns and long cells cut short."""
    return frame.to_string(index=False, max_cols=12, max_colwidth=100, na_rep="") if len(frame) else "No rows."


@contextmanager
def terminal(workspace: Path | None, as_json: bool, debug: bool, out: Destination | None = None) -> Iterator[Terminal]:
    """Give a command its `Terminal`, and turn any failure inside the block into one line and an exit code.

    Args:
        workspace: The folder of `--workspace`, or None for the default.
        as_json: Whether results are printed as JSON instead of text.
        debug: Whether to let exceptions and libraries' warnings through.
        out: Where the table goes. Its file is checked here, before any work is done.

    Raises:
        typer.Exit: The block failed. The code is 2 for bad input, and otherwise 1.
    """
    _spare_full_collections()
    _allow_any_characters()
    screen = Terminal(workspace, as_json, out)
    try:
        with warnings.catch_warnings():
            if not debug:
                warnings.simplefilter("ignore")  # libraries' notices to programmers
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = lambda message, *args, **kwargs: screen.warn([message])
            if out and out.file:
                from ridegraph.export import check_destination

                check_destination(out.file)
            yield screen
    except BrokenPipeError:
        raise  # the reader has gone, as with `| head`; Typer ends quietly
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        screen.fail(_error_message(error))
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        screen.end_progress()


def _allow_any_characters() -> None:
    """Make stdout and stderr escape the characters that they cannot show, instead of failing.

    An ASCII locale, as under cron, is one that nobody chose, so it gets UTF-8.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_ascii = codecs.lookup(stream.encoding).name == "ascii"
            stream.reconfigure(encoding="utf-8" if is_ascii else stream.encoding, errors="backslashreplace")


def _spare_full_collections() -> None:
    """Make full garbage collections rare, and skip the one at exit.

    Each walks the million objects of pandas and PyTorch, and Python would make several while they load.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)


def _error_message(error: BaseException) -> str:
    if isinstance(error, RideGraphError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free disk space."
    return f"Unexpected {type(error).__name__}: {error}. Run again with --debug to see where."

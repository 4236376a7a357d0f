"""Reading that a page waits for. A large workspace is read in a process of its own, which gives its memory back."""

import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, TypeVar

from ridegraph.api import Workspace
from ridegraph.errors import InputError, RideGraphError
from ridegraph.results import Progress
from ridegraph.views.background.jobs import Upload
from ridegraph.views.snapshot import Snapshot

_Result = TypeVar("_Result")
_MANY_ROWS = 300_000  # with fewer, starting a process takes longer than the work
_ONE_PROCESS = threading.Lock()  # several would outgrow the memory, as when a user tries one choice after another


class Task(Generic[_Result]):
    """Work that starts at once, and goes on when the page that asked for it is left.

    Args:
        work: A function that takes a progress callback. With `apart`, it and its result must be picklable.
        apart: Whether to call it in a new process.

    Attributes:
        stage: What it is doing now.
        share: How much of that stage is done, from 0 to 1.
    """

    def __init__(self, work: Callable[[Progress], _Result], *, apart: bool) -> None:
        self._work, self._apart = work, apart
        self._start()

    def restart_if_broken(self) -> None:
        """Start again if the work has failed for a cause that may have passed, which is any but bad input."""
        if self._future.done() and not isinstance(self._future.exception(), InputError | None):
            self._start()

    def has_ended(self, seconds: float = 0) -> bool:
        """Wait up to so many seconds, and return whether it has ended."""
        return bool(wait([self._future], seconds).done)

    def result(self) -> _Result:
        """Wait for the work, and return its result or raise its error."""
        return self._future.result()

    def _start(self) -> None:
        self.stage, self.share = "", 0.0
        self._future: Future[_Result] = Future()
        threading.Thread(target=self._run, args=[self._future], daemon=True).start()

    def _run(self, future: Future[_Result]) -> None:
        try:
            future.set_result(self._in_a_process(self._work) if self._apart else self._work(self._note))
        except Exception as error:
            future.set_exception(error)

    def _note(self, stage: str, done: int, total: int) -> None:
        self.stage, self.share = stage, min(done / total, 1) if total else 0.0

    def _in_a_process(self, work: Callable[[Progress], _Result]) -> _Result:
        context = get_context("spawn")
        reader, writer = context.Pipe(duplex=False)
        self.stage = "Waiting for earlier work to end"
        with _ONE_PROCESS, reader:
            self.stage = ""
            process = context.Process(target=_report, args=(work, writer), daemon=True)
            process.start()
            writer.close()
            try:
                while (message := reader.recv())[0] == "progress":
                    self._note(*message[1])
            except EOFError:
                raise RideGraphError("The work ended early, most likely for lack of memory. Reload the page.") from None
        if message[0] == "error":
            raise message[1]
        return message[1]


def start(snapshot: Snapshot, work: Callable[..., _Result], *arguments: Any, **options: Any) -> Task[_Result]:
    """Start `work(*arguments, progress, **options)`, in a process of its own if the workspace is large."""
    return Task(partial(work, *arguments, **options), apart=is_large(snapshot))


def ask(snapshot: Snapshot, method: str, *arguments: Any, **options: Any) -> Task[Any]:
    """Start a method of `Workspace` that changes nothing, such as a dry run. The first argument may be an `Upload`."""
    is_large_file = any(isinstance(given, Upload) and given.is_large for given in arguments)
    return Task(
        partial(_call, snapshot.folder.path, method, arguments, options), apart=is_large_file or is_large(snapshot)
    )


def _call(path: Path, method: str, arguments: tuple[Any, ...], options: dict[str, Any], progress: Progress) -> Any:
    work = getattr(Workspace(path, progress=progress), method)
    if arguments and isinstance(arguments[0], Upload):
        with arguments[0].as_file() as file:
            return work(file, *arguments[1:], **options)
    return work(*arguments, **options)


def is_large(snapshot: Snapshot) -> bool:
    """Return whether reading the whole record takes the app more than a moment."""
    return sum(snapshot.record.row_counts().values()) > _MANY_ROWS


def _report(work: Callable[[Progress], Any], writer: Connection) -> None:
    """Do the work, and send its progress and then its result or error."""
    warnings.simplefilter("ignore")
    try:
        writer.send(("result", work(lambda *stage: writer.send(("progress", stage)))))
    except Exception as error:
        writer.send(("error", error))

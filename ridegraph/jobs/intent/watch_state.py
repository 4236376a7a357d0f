"""The history that `intent watch` starts from, encoded for the serving run and stored beside it.

It is a cache of the record. `intent train` and `retrain` write it, with everyone's scores, and `watch` does when it
finds none. The first commit that changes the rows, the rules or the serving run drops it, as does every `forget`.
"""

import json
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from ml.history.strays import last_usual
from ml.intent.features.data import IntentData
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.model import IntentModel
from ml.intent.timeline_file import TimelineFile, write_timeline
from ridegraph.errors import RideGraphError
from ridegraph.jobs.intent.score import score_everyone
from ridegraph.memory import release_memory
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import FORMAT
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import SCORES_FILE, WATCH_FILE, IntentRun


def stage_watch_state(transaction: Transaction) -> None:
    """Encode and score the record for the serving intent run, unless that is stored already or there is no such run."""
    folder, manifest = transaction.folder, transaction.manifest
    if manifest.intent_run and not manifest.watch_state:
        record, run = Record(folder, manifest), IntentRun.find(folder, manifest)
        with _staged_file(transaction) as file:
            _encode(file, record, IntentModel.load(run.path).vocabulary)
        score_everyone(record, run, data_now(record)).to_parquet(Path(file.name).with_name(SCORES_FILE), index=False)


def open_watch_state(
    folder: Folder, record: Record, run: IntentRun, vocabulary: IntentVocabulary
) -> tuple[IO[bytes], TimelineFile]:
    """Return an open file of the record as a run reads it, which the caller closes, and that file's reader.

    If none is stored, or it is damaged, it is written to a file with no name, and a copy is kept for the next start.
    """
    manifest = record.manifest
    is_serving = run.path.name == manifest.intent_run
    if is_serving and manifest.watch_state:
        with suppress(OSError, ValueError), ExitStack() as stack:
            file: IO[bytes] = stack.enter_context((folder.path / "runs" / manifest.watch_state / WATCH_FILE).open("rb"))
            timeline = TimelineFile(file)
            stack.pop_all()
            return file, timeline
    file = tempfile.TemporaryFile()  # noqa: SIM115
    _encode(file, record, vocabulary)
    if is_serving:
        _keep(folder, record, file)
    return file, TimelineFile(file)


def _keep(folder: Folder, record: Record, file: IO[bytes]) -> None:
    """Store a copy, unless the workspace is busy, read-only or full, or has changed since `record` was read.

    One of an older format is left as it is, since a commit would close it to the release that wrote it.
    """
    if json.loads(folder.manifest_file.read_bytes())["format"] < FORMAT:
        return
    with suppress(RideGraphError, OSError), begin_transaction(folder, "intent watch") as transaction:
        if transaction.manifest == record.manifest:
            file.seek(0)
            with _staged_file(transaction) as copy:
                shutil.copyfileobj(file, copy)
            transaction.commit()


def _staged_file(transaction: Transaction) -> IO[bytes]:
    path = transaction.new_path("runs", "watch-{}")
    path.mkdir()
    transaction.update(watch_state=path.name)
    return (path / WATCH_FILE).open("wb")


def _encode(file: IO[bytes], record: Record, vocabulary: IntentVocabulary) -> None:
    sources = IntentSources(record, vocabulary.supplied_columns)
    facts = {"last_request_at": last_usual(sources.request_times()).isoformat()}

    def encoded(share: IntentData) -> PassengerTimeline:
        release_memory()
        return PassengerTimeline.of(share, vocabulary)

    release_memory()
    write_timeline(file, map(encoded, sources.shares()), facts)
    release_memory()

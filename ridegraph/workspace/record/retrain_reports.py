"""The reports of `retrain`, as a table of the record."""

import json
from dataclasses import asdict

import pandas as pd

from ridegraph.results import RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

_KEPT = 400


def read_reports(record: Record, latest: int = _KEPT) -> list[RetrainReport]:
    """Oldest first."""
    return [RetrainReport(**json.loads(text)) for text in _table(record)["description"].tail(latest)]


def stage_report(change: Transaction, report: RetrainReport) -> None:
    """In place of any unfinished one, which it takes over from."""
    table = _table(Record(change.folder, change.manifest))
    row = pd.DataFrame({"finished": [report.finished], "description": [json.dumps(asdict(report))]})
    stage(change, "retrains", pd.concat([table[table["finished"]], row]).tail(_KEPT))


def _table(record: Record) -> pd.DataFrame:
    columns = {"finished": "bool", "description": "str"}
    return record.table("retrains").reindex(columns=list(columns)).astype(columns)

"""The reports of `retrain`, as a table of the record."""

import json
from dataclasses import asdict

import pandas as pd

from ridegraph.results import RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

_KEPT = 400
_COLUMNS = {"finished": "bool", "description": "str"}


def read_reports(record: Record, latest: int = _KEPT) -> list[RetrainReport]:
    """Return the `latest` reports, oldest first."""
    descriptions = record.typed_table("retrains", _COLUMNS)["description"]
    return [RetrainReport(**json.loads(text)) for text in descriptions.tail(latest)]


def stage_report(transaction: Transaction, report: RetrainReport) -> None:
    """Add a report to the table, in place of any unfinished one, which it takes over from."""
    table = Record(transaction.folder, transaction.manifest).typed_table("retrains", _COLUMNS)
    row = pd.DataFrame({"finished": [report.finished], "description": [json.dumps(asdict(report))]})
    stage(transaction, "retrains", pd.concat([table[table["finished"]], row]).tail(_KEPT))

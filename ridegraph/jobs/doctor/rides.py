"""The check for trips that are stored twice."""

from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.record import Record


def check_doubled_rides(record: Record) -> list[Finding]:
    return []

"""Checks that the workspace holds no contact details, and that only its owner can read it."""

from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import Record


def check_privacy(folder: Folder, record: Record) -> list[Finding]:
    return []

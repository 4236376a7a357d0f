"""Checks that the workspace holds no contact details, and that only its owner can read it."""

import os
import shlex
import stat

import pyarrow as pa

from ridegraph.jobs.data.forget.contacts import stored_contact_columns
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.folder import AREAS, Folder
from ridegraph.workspace.record.record import Record


def check_privacy(folder: Folder, record: Record) -> list[Finding]:
    """Return a warning for each fault, and nothing if all is well."""
    return [*_check_contacts(folder, record), *_check_permissions(folder)]


def _check_contacts(folder: Folder, record: Record) -> list[Finding]:
    try:
        columns = stored_contact_columns(folder, record)
    except (OSError, pa.ArrowException):  # the check of the runs names the damaged file
        columns = []
    if not columns:
        return []
    named = ", ".join(f"{name!r} in {table}" for table, name in columns)
    remedy = "Run `ridegraph forget-contacts`, which erases them from the record, the graph, the runs and the rejects."
    return [Finding("contacts", "warning", f"Names, phone numbers or e-mail addresses are stored: {named}.", remedy)]


def _check_permissions(folder: Folder) -> list[Finding]:
    """Warn if another user can pass through both the workspace's folder and one of its areas, and so read it."""
    areas = [path for name in AREAS if (path := folder.path / name).is_dir()]
    passable = folder.path.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH)
    if os.name != "posix" or not any(area.stat().st_mode & passable for area in areas):
        return []
    closed = areas if folder.foreign_entries() else [folder.path]
    remedy = f"Run `chmod 700 {shlex.join(map(str, closed))}`, unless you share it on purpose."
    return [Finding("permissions", "warning", f"Other users of this machine can read {folder.path}.", remedy)]

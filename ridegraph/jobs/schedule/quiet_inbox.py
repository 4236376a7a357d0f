"""Noticing that exports have stopped arriving. A retrain with nothing new succeeds, so it cannot tell by itself."""

from datetime import UTC, datetime
from pathlib import Path

from ridegraph.jobs.schedule.cron import Cron
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import read_settings

_DAY = 86_400  # seconds


def quiet_inbox_alarm(folder: Folder, inbox: Path | None, cron: Cron, quiet_days: float) -> str | None:
    """Return the reason for an alarm if there is an inbox, and no new file has been loaded for `quiet_days`.

    The days are counted from the workspace's log of loads, so a restart does not reset them. Before the first load they
    are counted from the inbox's last change. No file is overdue before the next scheduled time after that, so an extra
    retrain in the middle of a weekly schedule raises no alarm.
    """
    if inbox is None and (configured := read_settings(folder.path).retrain.inbox):
        inbox = folder.path / Path(configured).expanduser()
    if inbox is None or not quiet_days:
        return None
    loads, now = read_log(Record(folder, folder.manifest(or_new=True)))["at"].dropna(), datetime.now(UTC)
    since = loads.max().to_pydatetime() if len(loads) else datetime.fromtimestamp(inbox.stat().st_mtime, UTC)
    days = (now - since).total_seconds() / _DAY
    if days < quiet_days or cron.after(since) > now:
        return None
    return (
        f"No new file has been loaded from the inbox {inbox} for {days:.1f} days, since "
        f"{since.astimezone(cron.zone):%Y-%m-%d %H:%M %Z}. Check the export that fills it, or raise --quiet-days."
    )

"""The page that `retrain` writes for each week, if `[retrain]` names a folder for it."""

from pathlib import Path

from ridegraph.errors import InputError
from ridegraph.jobs.insights.reports.periods import Calendar, period_label
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import RetrainSettings


def report_folder(folder: Folder, policy: RetrainSettings) -> Path | None:
    """Return the folder for the weekly reports, if one is set.

    Raises:
        InputError: It lies in the workspace, where `forget` would be expected to erase the drivers that reports name.
    """
    if not policy.report:
        return None
    path = (folder.path / Path(policy.report).expanduser()).resolve()
    if path.is_relative_to(folder.path):
        raise InputError(
            f"{folder.path / 'ridegraph.toml'}: retrain.report lies inside the workspace. Reports name drivers, and "
            '`forget` cannot erase them, so choose a folder outside it, such as "../reports".'
        )
    return path


def write_weekly_report(
    transaction: Transaction, policy: RetrainSettings, night: RetrainReport, progress: Progress
) -> None:
    """Write the latest whole week against the one before, if it is not there yet or the data has changed.

    The file's name goes into `night`. So does any failure, under `attention`, since it must not stop a retrain.
    """
    target = report_folder(transaction.folder, policy)
    if not target or "rides" not in transaction.manifest.record:
        return
    from ridegraph.jobs.insights.reports.comparison import compare_periods  # most nights need neither
    from ridegraph.jobs.insights.reports.page import write_page

    record = Record(transaction.folder, transaction.manifest)
    try:
        if not (weeks := Calendar.of(record).latest_weeks()):
            night.warnings.append("There is no weekly report yet, as the rides do not cover two whole weeks.")
            return
        week, before = map(period_label, weeks)
        file = target / f"report-{week}.html"
        if night.changed or not file.exists():
            write_page(compare_periods(transaction.folder, record, week, before, progress), file)
            night.weekly_report = str(file)
    except (InputError, OSError) as error:
        night.attention.append(f"The weekly report could not be written to {target}. {error}")

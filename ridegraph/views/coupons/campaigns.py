"""The saved cohorts' waves, and what their coupons did."""

from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.api import Workspace
from ridegraph.errors import InputError
from ridegraph.jobs.campaign.verdicts import adjusted_in_words, size_needed_in_words, verdict_in_words
from ridegraph.jobs.cohorts.reasons import source_in_words
from ridegraph.jobs.cohorts.saving import sending_times
from ridegraph.jobs.data.lists import passenger_column, read_whole
from ridegraph.results import CampaignReport, Cohort, Progress
from ridegraph.views.background import tasks
from ridegraph.views.background.jobs import Upload
from ridegraph.views.coupons.audience import coupon_rule, now, saved_cohorts
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.coupons.cohorts import CONTROL

__all__ = ["adjusted_in_words", "size_needed_in_words", "source_in_words", "verdict_in_words"]


@cached_view
def waves(snapshot: Snapshot) -> pd.DataFrame:
    """Return a row for each wave of each cohort, the latest saved first.

    It has the `cohort`, `wave`, `chosen_by`, `coupon`, the sizes of the arms (`treatment` and `control`), the local
    times `sent` and `measured_until`, and whether the data has yet to reach that (`is_open`).
    """
    saved, rule = saved_cohorts(snapshot), coupon_rule(snapshot)
    arms = saved.all_members.assign(control=saved.all_members["arm"] == CONTROL)
    sizes = arms.groupby(["cohort", "wave"])["control"].agg(["size", "sum"])
    rows = []
    for wave in reversed(saved.waves):
        size, control = sizes.reindex([(wave.name, wave.number)], fill_value=0).iloc[0]
        rows.append(
            {
                "cohort": wave.name,
                "wave": wave.number,
                "chosen_by": source_in_words(wave.definition.model_dump()),
                "coupon": wave.definition.coupon,
                "treatment": size - control,
                "control": control,
                "sent": pd.Timestamp(wave.local_time),
                "measured_until": wave.end.tz_localize(None),
                "is_open": rule.is_open(wave),
            }
        )
    return pd.DataFrame(rows)


def earliest_sending_time(snapshot: Snapshot, name: str, wave: int) -> pd.Timestamp:
    """Return the first whole minute, in local time, at which a wave's coupons can have gone out."""
    saved = saved_cohorts(snapshot)
    return sending_times(saved, saved.wave(name, wave), coupon_rule(snapshot).now)[0].tz_localize(None).ceil("min")


def can_draw_next_wave(snapshot: Snapshot, latest: Cohort) -> bool:
    """Return whether the data has moved on since a cohort's latest wave began."""
    return bool(now(snapshot) > pd.Timestamp(latest.at) + pd.Timedelta(seconds=1))


def has_finished_trial(snapshot: Snapshot) -> bool:
    """Return whether any wave with a control arm has closed, so that an uplift model has something to learn from."""
    rows = waves(snapshot)
    return bool(len(rows) and (~rows["is_open"] & (rows["control"] > 0)).any())


@cached_view
def results(snapshot: Snapshot, name: str, wave: int | None, hours: float | None) -> tasks.Task[CampaignReport]:
    """Start measuring one wave of a cohort, or all if `wave` is None, on the stored rides of `hours` or its own.

    Waves that have finished are pooled. If none has, the report gives the figures so far.
    """
    return tasks.start(
        snapshot, _report, snapshot.folder.path, options={"cohort": name, "wave": wave, "horizon": hours}
    )


def _report(path: Path, progress: Progress, options: dict[str, Any]) -> CampaignReport:
    progress("Counting rides", 0, 0)
    try:
        return Workspace(path).campaign_report(finished=True, **options)
    except InputError:
        return Workspace(path).campaign_report(**options)


def outcome_columns(upload: Upload, encoding: str | None) -> list[str]:
    """Return the headers of a file of outcomes, less that of its passengers. Raise `InputError` if it is unreadable."""
    with upload.as_file() as file:
        sheet = read_whole(file, encoding)
    ids = passenger_column(sheet)
    return [header for header in dict.fromkeys(sheet.headers) if ids is None or header != ids.name]


def results_from_file(snapshot: Snapshot, upload: Upload, **options: Any) -> tasks.Task[CampaignReport]:
    """Start measuring a cohort on a file of outcomes, which is not kept, with keywords of `campaign_report`."""
    return tasks.ask(snapshot, "campaign_report", upload, **options)

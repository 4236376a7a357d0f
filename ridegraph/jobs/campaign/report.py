"""Measuring a campaign, and saying what could make the measurement misleading."""

from dataclasses import replace

from ml.cohorts.report import CampaignData, arm_rows, segment_rows
from ridegraph.jobs.campaign.outcome_file import file_trial
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.campaign.saved import saved_trial
from ridegraph.jobs.data.lists import read_whole
from ridegraph.results import CampaignReport
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record


def campaign_report(folder: Folder, request: ReportRequest) -> CampaignReport:
    """A file that holds its own arms needs no workspace."""
    sheet = read_whole(request.file, request.encoding) if request.file else None
    warnings = list(sheet.warnings) if sheet else []
    if sheet and not request.cohorts:
        trial, simulated = file_trial(sheet, request, warnings), False
    else:
        record = Record(folder, folder.manifest())
        trial, simulated = saved_trial(record, sheet, request, warnings), record.manifest.simulated
    trial = _priced(trial, request)
    first, *others = trial.outcomes
    return CampaignReport(
        arms=arm_rows(trial, first),
        other_outcomes=[row for outcome in others for row in arm_rows(trial, outcome)],
        segments=[row for by in trial.segments for name in trial.outcomes for row in segment_rows(trial, name, by)],
        outcomes={name: "rate" if trial.is_binary(name) else "mean" for name in trial.outcomes},
        control=trial.control,
        waves=trial.units["wave"].nunique(),
        simulated=simulated,
        warnings=warnings + _cautions(trial),
        in_two_arms=trial.in_two_arms,
    )


def _priced(trial: CampaignData, request: ReportRequest) -> CampaignData:
    """Costs that are given replace a saved cohort's own. A coupon counts as used where the first outcome is above 0."""
    if request.cost is None and request.cost_per_use is None:
        return trial
    cost = (request.cost or 0.0) + (request.cost_per_use or 0.0) * (trial.outcomes.iloc[:, 0] > 0)
    return replace(trial, units=trial.units.assign(cost=cost))


def _cautions(trial: CampaignData) -> list[str]:
    units = trial.units
    uncontrolled = ~units["wave"].isin(units.loc[units["arm"] == trial.control, "wave"].unique())
    cautions = [
        f"The control arm has no {by!r} to divide it by, so each value is compared with all of it. That is fair only "
        "if the values were given out at random."
        for by in trial.segments
        if trial.describes_offer(by)
    ]
    if uncontrolled.any():
        cautions.append(
            f"{uncontrolled.sum():,} passengers had no control arm beside them. They count in the sizes and rates, "
            "but not in the lifts."
        )
    return cautions

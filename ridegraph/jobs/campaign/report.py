"""Measuring a campaign, and saying what could make the measurement misleading."""

from dataclasses import replace

from ml.cohorts.report import CampaignData, arm_rows, segment_rows
from ridegraph.jobs.campaign.outcome_file import file_campaign
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.campaign.saved import cohort_campaign
from ridegraph.jobs.data.lists import read_whole
from ridegraph.results import CampaignReport
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record


def campaign_report(folder: Folder, request: ReportRequest) -> CampaignReport:
    """Compare each arm with the control, for each outcome and breakdown.

    A file that holds its own arms needs no workspace, and `folder` is then not read.

    Raises:
        InputError: The file or the cohorts cannot give what the request asks for.
    """
    sheet = read_whole(request.file, request.encoding) if request.file else None
    warnings = list(sheet.warnings) if sheet else []
    if sheet and not request.cohorts:
        campaign, simulated = file_campaign(sheet, request, warnings), False
    else:
        record = Record(folder, folder.manifest())
        campaign, simulated = cohort_campaign(record, sheet, request, warnings), record.manifest.simulated
    campaign = _with_costs(campaign, request)
    outcomes = list(campaign.outcomes)
    return CampaignReport(
        arms=arm_rows(campaign, outcomes[0]),
        other_outcomes=[row for outcome in outcomes[1:] for row in arm_rows(campaign, outcome)],
        segments=[row for by in campaign.segments for name in outcomes for row in segment_rows(campaign, name, by)],
        outcomes={name: "rate" if campaign.is_binary(name) else "mean" for name in outcomes},
        control=campaign.control,
        waves=campaign.units["wave"].nunique(),
        simulated=simulated,
        warnings=warnings + _cautions(campaign),
        in_two_arms=campaign.in_two_arms,
    )


def _with_costs(campaign: CampaignData, request: ReportRequest) -> CampaignData:
    """Return the campaign with the request's costs, if it gives any, in place of a saved cohort's own.

    A coupon counts as used where the first outcome is above 0.
    """
    if request.cost is None and request.cost_per_use is None:
        return campaign
    cost = (request.cost or 0.0) + (request.cost_per_use or 0.0) * (campaign.outcomes.iloc[:, 0] > 0)
    return replace(campaign, units=campaign.units.assign(cost=cost))


def _cautions(campaign: CampaignData) -> list[str]:
    units = campaign.units
    uncontrolled = ~units["wave"].isin(units.loc[units["arm"] == campaign.control, "wave"].unique())
    cautions = [
        f"The control arm has no {by!r} to divide it by, so each value is compared with all of it. That is fair only "
        "if the values were given out at random."
        for by in campaign.segments
        if campaign.describes_offer(by)
    ]
    if uncontrolled.any():
        cautions.append(
            f"{uncontrolled.sum():,} passengers had no control arm beside them. They count in the sizes and rates, "
            "but not in the lifts."
        )
    return cautions

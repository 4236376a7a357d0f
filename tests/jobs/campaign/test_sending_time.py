"""Moving a wave's hours to when its coupons went out, and reporting on one wave alone."""

import pytest

from ridegraph import InputError
from tests.samples import random_rides, save


@pytest.mark.slow
def test_the_hours_follow_the_sending_time_and_the_members_stay(workspace, tmp_path, cli):
    rides = random_rides(600)
    workspace.load(save(tmp_path, rides))
    first = workspace.create_cohort("c", random=True, size=40, holdout=0.5, horizon=3, at="2024-01-02 00:00")
    workspace.refresh_cohort("c", at="2024-01-04 00:00")

    def riders(start, end):
        rode = rides.loc[rides["start_at"].between(start, end, inclusive="left"), "passenger_id"]
        return first.members["passenger_id"].isin(rode).groupby(first.members["arm"]).mean().tolist()

    def reported():
        return [arm["rate"] for arm in workspace.campaign_report(cohort="c", wave=1).arms]

    assert reported() == riders("2024-01-02 00:00", "2024-01-02 03:00")
    moved = cli("cohort", "sent", "c", "--wave", 1, "--at", "2024-01-02 18:00", "--workspace", workspace.path, "--json")
    assert moved["at"] == "2024-01-02 18:00:00"
    assert (
        reported() == riders("2024-01-02 18:00", "2024-01-02 21:00") != riders("2024-01-02 00:00", "2024-01-02 03:00")
    )
    assert workspace.cohort("c", wave=1).members.equals(first.members)
    assert (
        workspace.campaign_report(cohort="c").waves,
        workspace.campaign_report(cohort="c", wave="latest").waves,
    ) == (2, 1)

    assert workspace.set_sending_time("c", "2024-01-02 00:00", wave=1).at == first.at  # a slip can be put right
    for at, why in (("2024-01-01 23:00", "cannot have gone out before"), ("2024-01-04 00:00", "next wave began")):
        with pytest.raises(InputError, match=why):
            workspace.set_sending_time("c", at, wave=1)

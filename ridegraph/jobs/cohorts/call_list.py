"""`calls --save`: a call list as a cohort, so that `campaign report` can say whether calling helps."""

import warnings

import pandas as pd

from ridegraph.errors import InputError, InputWarning
from ridegraph.jobs.cohorts.reasons import left_out_in_words
from ridegraph.jobs.cohorts.saving import WaveRequest, create
from ridegraph.jobs.insights.calls import CALL, CallRequest, open_call_list
from ridegraph.jobs.insights.retention import HORIZON
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohorts import TREATMENT


def save_calls(
    folder: Folder, progress: Progress, request: CallRequest, run_name: str | None, name: str, holdout: float | None
) -> pd.DataFrame:
    """Save the call list as a cohort with some held out at random, and return only the rows of those to call.

    Members of call lists that are still being measured are left out, of both arms alike. Members of coupon waves are
    not: a call is no coupon, and chance spreads them evenly over these arms.

    Raises:
        InputError: There is nobody to call, the name is taken, or `holdout` is no share.
    """
    call_list = open_call_list(folder, progress, run_name)
    candidates = call_list.candidates(request)
    is_measured = candidates["passenger_id"].isin(call_list.being_measured["passenger_id"])
    listed = call_list.listed(candidates[~is_measured], request)
    if listed.empty:
        raise InputError("Nobody who is not on a saved list is left to call, so nothing was saved. Raise --days.")
    options = {"ids": listed["passenger_id"].tolist(), "coupon": CALL, "holdout": holdout, "horizon": 24 * HORIZON}
    options["origin"] = f"The call list of the last {request.days:g} days"
    cohort = create(folder, progress, name, options, WaveRequest(allow_overlap=True))
    notices = [f"Left out of the saved list: {left_out_in_words(cohort.left_out)}."] if cohort.left_out else []
    for notice in notices + cohort.warnings:
        warnings.warn(notice, InputWarning, stacklevel=3)
    to_call = cohort.members.loc[cohort.members["arm"] == TREATMENT, "passenger_id"]
    return listed[listed["passenger_id"].isin(to_call)].reset_index(drop=True)

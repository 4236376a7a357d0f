"""The coupon loop on simulated cities, against their known truth.

python -m benchmarks.coupons.loop

First, trials that `cohort plan` has sized are drawn again and again, with a lift planted in them, to count how often
they find it and how often their intervals hold it. Then each city runs a random trial and learns from it, and a second
wave by uplift is set beside one by intent with the same budget.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ml.cohorts.activity import habits_before, outcomes_between
from ml.cohorts.adjustment import covariates
from ml.cohorts.design import control_size
from ml.cohorts.report import CampaignData, arm_rows
from ridegraph import TrialPlan, Workspace, simulate_city, simulate_coupons
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests

_PLANS = ((0.05, 0.5), (0.05, 0.8), (0.15, 0.1), (0.02, 0.5))  # a lift and a holdout
_WAVES_FROM = pd.Timestamp("2025-04-08", tz="UTC")
_FIRST, _SECOND = "2025-05-12", "2025-05-14"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=500, help="of each plan")
    parser.add_argument("--cities", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.trials:
            _check_plans(Path(scratch), arguments.trials)
        for seed in range(1, arguments.cities + 1):
            _run_loop(Path(scratch, str(seed)), seed)


def _check_plans(scratch: Path, trials: int) -> None:
    workspace, random = Workspace(scratch / "workspace"), np.random.default_rng(0)
    workspace.load(simulate_city(scratch / "city")["rides"])
    folder = Folder(workspace.path)
    requests = passenger_requests(Record(folder, folder.manifest()))
    ids, days = pd.Index(requests.loc[requests["at"] < _WAVES_FROM, "passenger_id"].unique()), []
    for at in pd.date_range(_WAVES_FROM, periods=12, freq="3D"):
        rode = outcomes_between(requests, ids.to_series(), at, at + pd.Timedelta(hours=36))["rode"]
        days.append(covariates(habits_before(requests, ids, at, 36)).assign(rode=rode))
    for lift, holdout in _PLANS:
        plan = workspace.plan_cohort(lift, holdout=holdout, at=_WAVES_FROM)
        rows = pd.DataFrame(_trial(plan, days, random) for _ in range(trials))
        print(f"Lift {lift}, holdout {holdout}, {plan.waves} x {plan.size:,} people:")
        for name, kind in {"plain": "", "adjusted": "adjusted_"}.items():
            found = (rows[f"{kind}verdict"] == "raised").mean()
            held = ((rows[f"{kind}lift_low"] <= lift) & (lift <= rows[f"{kind}lift_high"])).mean()
            print(f"  {name:<9} found {found:.1%}, interval held the truth {held:.1%}")
        print(f"  variance removed {rows['variance_removed'].mean():.0%}", flush=True)


def _trial(plan: TrialPlan, days: list[pd.DataFrame], random: np.random.Generator) -> dict[str, object]:
    """Draw a planned trial, in which the coupon brings out just enough of those who would not ride. Report on it."""
    waves = []
    for wave, day in enumerate(random.choice(len(days), plan.waves, replace=False)):
        members = days[day].sample(plan.size, random_state=random)
        treated = np.arange(plan.size) >= control_size(plan.size, plan.holdout)
        persuaded = treated & (random.random(plan.size) < (plan.lift or 0) / (1 - days[day]["rode"].mean()))
        arm, rode = np.where(treated, "treatment", "control"), np.maximum(members["rode"], persuaded)
        waves.append(members.assign(rode=rode, arm=arm, wave=wave, person=members.index, cost=1.0, finished=True))
    rows = pd.concat(waves, ignore_index=True)
    units, before = rows[["arm", "wave", "person", "cost", "finished"]], rows[days[0].columns.drop("rode")]
    return arm_rows(CampaignData(units, "control", rows[["rode"]], before=before), "rode")[1]


def _run_loop(scratch: Path, seed: int) -> None:
    files, workspace = simulate_city(scratch / "city", seed=seed), Workspace(scratch / "workspace")

    def load_rides(start: str, end: str) -> None:
        rides, file = pd.read_csv(files["rides"], dtype="str"), scratch / f"until-{end}.csv"
        rides[rides["requested_at"].between(start, end)].to_csv(file, index=False)
        workspace.load(file)

    workspace.load(files["passengers"], table="passengers")
    load_rides("2025", _FIRST)
    (workspace.path / "ridegraph.toml").write_text("[intent]\nmax_samples = 20000\n", encoding="utf-8")
    workspace.train_intent(model="gbdt")
    workspace.create_cohort("trial", random=True, top=1, holdout=0.5, at=_FIRST)
    simulate_coupons(scratch / "city", workspace.recipients("trial")["passenger_id"], at=_FIRST)
    load_rides(_FIRST, _SECOND)
    workspace.train_uplift()
    truth = simulate_coupons(scratch / "city", [], at=_SECOND).set_index("passenger_id")["extra_rides"]
    for way in ("uplift", "intent", "random"):
        source: dict[str, Any] = {} if way == "intent" else {way: True}
        wave = workspace.create_cohort(way, budget=1000, cost=2, at=_SECOND, dry_run=True, **source)
        extra = truth[wave.members.loc[wave.members["arm"] == "treatment", "passenger_id"]].sum()
        expected = f", of {wave.expected_extra_rides:.0f} expected" if wave.expected_extra_rides else ""
        print(f"City {seed}, by {way}: {extra} true extra rides from {wave.treatment} coupons{expected}", flush=True)


if __name__ == "__main__":
    main()

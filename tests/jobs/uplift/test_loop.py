"""The whole loop on a simulated city: plan a trial, run it, learn from it, and draw the next wave by uplift."""

import shutil

import pandas as pd
import pytest

from ridegraph import InputError, InputWarning, Workspace, simulate_coupons
from tests.jobs.data.forget.search import holding
from tests.jobs.intent.record import without_graph
from tests.jobs.uplift.loop import SECOND, after_a_trial
from tests.samples import save


@pytest.fixture(scope="module")
def _loop(built_once):
    return built_once(after_a_trial)


@pytest.fixture
def loop(_loop, tmp_path):
    with without_graph():
        yield Workspace(shutil.copytree(_loop / "workspace", tmp_path / "workspace"))


def test_a_wave_by_uplift_adds_more_true_rides_than_one_by_intent_and_about_as_many_as_it_says(loop, _loop, tmp_path):
    options = {"budget": 800, "cost": 2, "at": SECOND, "dry_run": True}
    by_uplift, by_intent = loop.create_cohort("u", uplift=True, **options), loop.create_cohort("i", **options)
    truth = simulate_coupons(shutil.copytree(_loop / "city", tmp_path / "city"), [], at=SECOND)
    extra = truth.set_index("passenger_id")["extra_rides"]
    gained = [extra[wave.members.query("arm == 'treatment'")["passenger_id"]].sum() for wave in (by_uplift, by_intent)]
    assert by_uplift.treatment == by_intent.treatment == 400
    assert gained[0] > gained[1] + 30
    assert by_uplift.expected_extra_rides == pytest.approx(gained[0], rel=0.35)
    assert by_uplift.control


def test_those_whom_it_would_put_off_are_left_out_whatever_the_budget(loop, _loop, tmp_path, cli):
    trial = pd.DataFrame({"Plan": ["basic", "plus", "business"] * 400, "arm": ["control", "coupon"] * 600})
    trial["rode"] = (trial["arm"] == "coupon") ^ (trial["Plan"] == "business")
    loop.train_uplift(save(tmp_path, trial), outcome="rode")
    flags = ["--uplift", "--budget", 1e6, "--cost", 1, "--at", SECOND, "--workspace", loop.path]
    assert "whom a coupon would put off" in cli("cohort", "create", "all", *flags)
    plans = pd.read_csv(_loop / "city" / "passengers.csv", index_col="passenger_id")["plan"]
    assert set(plans[loop.cohort("all").members["passenger_id"]]) == {"basic", "plus"}
    loop.train_uplift(save(tmp_path, trial.rename(columns={"Plan": "tier"})), outcome="rode")
    with pytest.raises(InputError, match="profiles lack its columns 'tier'"):
        loop.create_cohort("next", uplift=True, size=10)
    with pytest.raises(InputError, match="needs a control arm"):
        loop.create_cohort("none", uplift=True, size=10, holdout=0)


def test_nothing_from_after_the_wave_reaches_the_model(loop, _loop, tmp_path):
    before = loop.score_uplift(at=SECOND)
    trial, rides = loop.cohort("trial"), pd.read_csv(_loop / "city" / "rides.csv")
    loop.load(save(tmp_path, rides[rides["requested_at"] >= SECOND]))
    profiles = trial.members[["passenger_id"]].assign(as_of=SECOND, got=trial.members["arm"], plan="basic")
    loop.load(save(tmp_path, profiles, "later.csv"), table="passengers")
    loop.train_intent(model="recency")
    loop.train_uplift()
    earlier = pd.Timestamp(SECOND) - pd.Timedelta(seconds=1)
    first = loop.runs().query("predicts == 'uplift'")["run"].iloc[-1]
    pd.testing.assert_frame_equal(loop.score_uplift(at=earlier), loop.score_uplift(at=earlier, run=first))
    assert before["uplift"].std() > 0.03


def test_embeddings_are_read_only_from_a_run_that_came_before_the_wave(trained, city, tmp_path):
    rides = pd.read_csv(city["rides"], parse_dates=["requested_at", "start_at", "end_at"]).drop(
        columns=["rating", "rated_at"]
    )
    later = rides.assign(
        ride_id="later-" + rides["ride_id"],
        **{name: times + pd.Timedelta(days=15) for name, times in rides.select_dtypes("datetime").items()},
    )

    def learned_from(cohort):
        bins = trained.path / "runs" / trained.train_uplift(cohort=cohort).run / "bins.parquet"
        return set(pd.read_parquet(bins)["factor"])

    with without_graph():
        for name, at in {"during": "2025-03-10", "after": "2025-03-18"}.items():
            trained.create_cohort(name, random=True, top=1, holdout=0.5, at=at, allow_overlap=True)
        trained.load(save(tmp_path, later.head(600)))
    assert "embedding_1" not in learned_from("during")
    assert "embedding_1" in learned_from("after")
    with pytest.warns(InputWarning, match="cannot tell"):
        assert trained.score_uplift()["uplift"].notna().all()


def test_a_run_that_cannot_tell_is_refused_and_the_last_can_serve_again(loop):
    (good,) = loop.runs().query("predicts == 'uplift'")["run"]
    loop.create_cohort("unsent", random=True, size=500, holdout=0.5, at="2025-04-01")
    assert not loop.train_uplift(cohort="unsent").tells_apart
    with pytest.raises(InputError, match=r"cannot tell.*by intent"):
        loop.create_cohort("next", uplift=True, size=10)
    loop.promote(good)
    assert loop.create_cohort("next", uplift=True, size=10, at=SECOND, dry_run=True).run == good


def test_pruning_forgetting_and_the_doctor_know_uplift_runs(loop):
    for _ in range(2):
        loop.train_intent(model="recency")
    assert loop.prune_runs(keep=0) == []  # the first intent run is one that the uplift run reads
    gone = loop.score_uplift()["passenger_id"][0]
    loop.forget(gone)
    assert holding(loop, gone) == []
    assert gone not in loop.score_uplift()["passenger_id"].tolist()
    next(loop.path.glob("runs/*/scale.json")).write_text("{}")
    assert "uplift train" in loop.doctor().query("check == 'runs'")["remedy"].item()


def test_the_report_adjusts_for_earlier_riding_beside_the_plain_lift(loop, _loop, cli):
    truth = pd.read_csv(_loop / "city" / "responses.csv")["extra_rides"].clip(-1, 1).mean()
    row = loop.campaign_report(cohort="trial").arms[1]
    assert row["adjusted_lift_low"] < truth < row["adjusted_lift_high"]
    assert row["adjusted_lift_high"] - row["adjusted_lift_low"] < row["lift_high"] - row["lift_low"]
    assert "earlier riding removes" in cli("campaign", "report", "--cohort", "trial", "--workspace", loop.path)


def test_a_plan_gives_the_cohort_that_detects_its_lift(loop, cli):
    plan = loop.plan_cohort(0.08, at=SECOND)
    wave = loop.create_cohort("planned", random=True, size=plan.size, holdout=plan.holdout, at=SECOND, dry_run=True)
    assert (plan.waves, wave.detectable_lift) == (1, pytest.approx(0.08, abs=0.005))
    assert loop.plan_cohort(0.01).waves > 5
    assert loop.plan_cohort(0.08, intent=True, at=SECOND).expected_rate > plan.expected_rate
    budget = cli("cohort", "plan", "--budget", 500, "--cost", 5, "--workspace", loop.path, "--json")
    assert (budget["coupons"], budget["holdout"]) == (100, 0.8)
    assert budget["lift"] < budget["holdouts"][0]["detectable_lift"] / 2
    small = cli(
        "cohort", "create", "s", "--random", "--budget", 500, "--cost", 5, "--dry-run", "--workspace", loop.path
    )
    assert "--holdout 0.8 would give" in small
    for options, message in [({}, "Say what to plan for"), ({"lift": 5}, "0.05"), ({"lift": 0.99}, "No trial can")]:
        with pytest.raises(InputError, match=message):
            loop.plan_cohort(**options)

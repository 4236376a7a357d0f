"""Choosing cohorts and measuring them, on rides that can be checked by eye."""

import shutil

import pandas as pd
import pytest

from ridegraph import InputError, Workspace
from ridegraph.workspace.commit import Transaction
from tests.jobs.intent.record import without_graph
from tests.samples import save, snapshot, write

AT = "2024-06-01"
FORTY = [f"{i:03}" for i in range(40)]
# Each of the forty rode in town on 30 May. `booked` is waiting for a pickup at AT, and `changed` has cancelled one.
RIDES = (
    "ride_id,passenger_id,driver_id,requested_at,start_at,end_at,start_lat,start_lon,end_lat,end_lon,status,fare\n"
    + "".join(f"r{p},{p},dan,,2024-05-30 08:00,2024-05-30 08:20,45,10,45.01,10.01,done,10\n" for p in FORTY)
    + """\
a,lapsed,dan,,2024-03-01 08:00,2024-03-01 08:20,45,10,45.01,10.01,done,10
b,flew,dan,,2024-05-31 08:00,2024-05-31 08:50,45,10,45.53,10,done,30
c,landed,dan,,2024-05-31 09:00,2024-05-31 09:50,45.5,10,45,10,done,30
d,booked,,2024-05-31 20:00,2024-06-02 06:00,,45,10,,,,
e,changed,,2024-05-31 20:00,2024-06-02 06:00,,45,10,,,cancelled,
f,=later,dan,,2024-06-01 00:00,2024-06-01 00:20,45,10,45.01,10.01,done,10
"""
)
MEMBERS = "MATCH (p:Passenger)-[m:IN_COHORT]->(c:Cohort) RETURN c.name, p.id, m.arm"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Shared, so for dry runs only."""
    folder = tmp_path_factory.mktemp("town")
    workspace = Workspace(folder / "workspace")
    with without_graph():
        workspace.load(write(folder, RIDES), timezone="Europe/Rome")
        workspace.load(write(folder, "name,category,lat,lon\nTerminal 1,Airport,45.5,10\n"), table="pois")
    plans = [
        (p, day, plan) for p in FORTY for day, plan in (("2024-05-01", f"plan {int(p) % 2}"), ("2024-06-02", "new"))
    ]
    workspace.load(save(folder, pd.DataFrame(plans, columns=["id", "as_of", "plan"])), table="passengers")
    return workspace


@pytest.fixture(scope="module")
@without_graph()
def campaign(town, tmp_path_factory):
    """Two waves of the forty. In each, 15 of the 20 treated and 5 of the 20 held out ride twice within 36 hours."""
    folder = tmp_path_factory.mktemp("campaign")
    workspace = Workspace(shutil.copytree(town.path, folder / "workspace"))
    waves = [
        workspace.create_cohort("forty", ids=FORTY, holdout=0.5, coupon="luxury", cost=3, at=AT),
        workspace.refresh_cohort("forty", at="2024-06-08", allow_overlap=True),
    ]
    rides = []
    for wave in waves:
        arms = wave.members.groupby("arm")["passenger_id"]
        riders = [*arms.get_group("treatment")[:15], *arms.get_group("control")[:5]]
        for hours, who in ((0, riders), (35, riders), (36, FORTY)):
            rides += [(p, pd.Timestamp(wave.at) + pd.Timedelta(hours=hours)) for p in who]
    rides = pd.DataFrame(rides, columns=["passenger_id", "start_at"])
    workspace.load(save(folder, rides.assign(driver_id="dan", start_lat=45, start_lon=10, fare=8)))
    return workspace


def chosen(workspace, at=AT, **options):
    return set(workspace.create_cohort("trial", at=at, dry_run=True, **options).members["passenger_id"])


@pytest.mark.slow
def test_random_takes_those_known_by_then_and_without_an_open_booking(town):
    cohort = town.create_cohort("all", random=True, top=1, at=AT, dry_run=True)
    assert set(cohort.members["passenger_id"]) == {*FORTY, "lapsed", "flew", "landed", "changed"}
    assert (cohort.left_out, cohort.treatment, cohort.control) == ({"open_booking": 1}, 40, 4)
    assert list(cohort.members["coupon"].isna()) == list(cohort.members["arm"] == "control")
    assert town.create_cohort("now", random=True, size=1, dry_run=True).at == "2024-06-01 00:00:01"


@pytest.mark.slow
def test_the_draw_follows_the_seed_and_otherwise_the_name(town):
    def draw(name, **options):
        return town.create_cohort(name, random=True, size=20, holdout=0.5, dry_run=True, **options).members

    assert draw("a").equals(draw("a"))
    assert not draw("a").equals(draw("b"))
    assert draw("a", seed=0).equals(draw("b", seed=0))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"near": "airport"}, {"flew"}),
        ({"near": ["0,0", "45.5, 10"], "km": 3.4}, {"flew"}),
        ({"near": "Terminal 1", "at": "2024-05-31 09:10", "km": 4}, {"flew"}),
        ({"random": True, "top": 1, "lapsed": 30}, {"lapsed"}),
        ({"random": True, "top": 1, "active": 1}, {"flew", "landed"}),
        ({"ids": [7, "007", "008", "booked"], "suppress": ["008"]}, {"007"}),
        ({"cypher": "MATCH (p)-[:TOOK]->(r) WHERE r.f_fare > 20 AND r.start_at < $at RETURN p"}, {"flew", "landed"}),
    ],
)
def test_sources_and_filters(town, options, expected):
    assert chosen(town, **options) == expected


def test_a_budget_pays_for_the_treatment_arm_alone(town):
    cohort = town.create_cohort("paid", random=True, budget=50, cost=3, holdout=0.2, dry_run=True)
    assert (cohort.treatment, cohort.control, cohort.warnings) == (16, 4, [])
    assert "fewer than" in town.create_cohort("rich", random=True, budget=500, cost=3, dry_run=True).warnings[0]


@pytest.mark.parametrize("text", ["001\n'=later\nnobody\n", "name,Rider ID\nx,001\ny,=later\nz,nobody\n"])
def test_a_list_needs_no_header_and_unknown_ids_are_reported(town, tmp_path, text):
    file = write(tmp_path, text)
    listed = town.create_cohort("listed", ids=file, at="2024-07-01", dry_run=True)
    assert set(listed.members["passenger_id"]) == {"001", "=later"}
    others = town.create_cohort("others", random=True, top=1, suppress=file, at="2024-07-01", dry_run=True)
    assert others.left_out == {"suppressed": 2}
    assert all("1 of the 3 ids" in cohort.warnings[0] for cohort in (listed, others))


@pytest.mark.slow
def test_the_cap_counts_both_arms_of_recent_cohorts(campaign):
    everyone = {"random": True, "top": 1, "at": "2024-06-08 12:00", "allow_overlap": True}
    assert not chosen(campaign, cap=1, **everyone) & set(FORTY)
    assert chosen(campaign, cap=2, **everyone) > set(FORTY)
    assert not chosen(campaign, cap=2, cap_days=8, **everyone) & set(FORTY)
    assert "40 members are also in 'forty'" in campaign.create_cohort("x", dry_run=True, **everyone).warnings[0]
    assert len(chosen(campaign, random=True, same_size_as="forty", allow_overlap=True)) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random": True}, "Say how many"),
        ({"random": True, "unhappy": True}, "--random and --unhappy each choose"),
        ({"top": 0.1, "size": 5}, "--top and --size each set"),
        ({"top": 10}, "--top: .* Write a share like 0.1"),
        ({"budget": 10}, "--budget needs --cost"),
        ({"random": True, "threshold": 0.5}, "--threshold does not apply"),
        ({"top": 0.1, "hold_out": 0.5}, "--hold-out: there is no such option"),
        ({"top": 0.1}, "intent train"),
        ({"unhappy": True, "top": 0.1}, "no trained model"),
        ({"near": "harbour"}, "not a position"),
        ({"near": "airport", "km": 3.3}, "would be empty. It has no candidates"),
        ({"ids": ["booked"]}, r"would be empty.*\(open booking: 1\)"),
        ({"ids": ["nobody"]}, "are not passengers"),
        ({"cypher": "MATCH (p) DETACH DELETE p"}, "read-only"),
        ({"random": True, "same_size_as": "absent"}, "no cohort 'absent'"),
    ],
)
def test_bad_options_change_nothing(town, options, message):
    before = snapshot(town.path)
    with pytest.raises(InputError, match=message):
        town.create_cohort("bad", at=AT, **options)
    assert snapshot(town.path) == before


def test_a_name_or_a_moment_is_used_once(campaign):
    with pytest.raises(InputError, match="already a cohort 'forty'"):
        campaign.create_cohort("forty", ids=FORTY)
    with pytest.raises(InputError, match="must begin after wave 2"):
        campaign.refresh_cohort("forty", at="2024-06-08")


def test_a_failure_at_the_commit_leaves_no_trace(town, monkeypatch):
    before = snapshot(town.path)
    monkeypatch.setattr(Transaction, "commit", lambda change: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        town.create_cohort("lost", ids=FORTY)
    assert snapshot(town.path) == before


@pytest.mark.slow
def test_the_embedded_graph_holds_the_latest_wave(campaign):
    """It is built here from the record. The format 1 workspace's test sees `create` write it."""
    first, second = (cohort.members[["passenger_id", "arm"]].to_numpy().tolist() for cohort in campaign.cohorts())
    held = [row[1:] for row in campaign.query(MEMBERS).rows]
    assert sorted(first) != sorted(second) == sorted(held)


def test_a_neo4j_graph_takes_only_a_cohorts_own_rows_and_gives_them_up(neo4j, workspace, tmp_path):
    name, sent = "o'hara\"}) // `é`", []
    workspace.load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    watched = Workspace(workspace.path, progress=lambda *step: sent.append(step))
    members = watched.create_cohort(name, random=True, size=10, at=AT).members
    assert sent[-1] == ("Writing to Neo4j", 21, 21)  # the cohort, and each member unlinked and linked
    assert sorted(neo4j.run(MEMBERS)) == sorted([name, *row] for row in members[["passenger_id", "arm"]].to_numpy())
    workspace.delete_cohort(name)
    assert neo4j.run("MATCH (c:Cohort) RETURN c") == []


@without_graph()
def test_an_exported_wave_can_be_kept_out_of_the_next_and_a_cohort_deleted(campaign, tmp_path, cli):
    workspace = Workspace(shutil.copytree(campaign.path, tmp_path / "copy"))
    where, sent = ["--workspace", workspace.path], tmp_path / "sent.csv"
    cli("cohort", "show", "forty", "--wave", 1, "--out", sent, *where)
    save(tmp_path, pd.read_csv(sent, dtype="str").query("arm == 'treatment'"), sent.name)
    cli("cohort", "refresh", "forty", "--suppress", sent, "--at", "2024-07-01", *where)
    first, _, third = (cohort.members for cohort in workspace.cohorts())
    assert set(third["passenger_id"]) == set(first.query("arm == 'control'")["passenger_id"])
    cli("cohort", "delete", "forty", *where)
    assert workspace.cohorts() == []


def test_the_commands_export_describe_and_list(campaign, tmp_path, cli):
    where = ["--workspace", campaign.path]
    flags = ["--near", "45,10", "--near", "Airport", "--size", 30, "--cost", 2, "--seed", 0, "--at", AT, "--dry-run"]
    flags.append("--allow-overlap")
    text = cli("cohort", "create", "near", *flags, "--out", tmp_path / "near.csv", *where)
    assert "27, with coupon 'standard', costing 54.00 in all" in text
    assert "13 beyond the size" in text
    exported = pd.read_csv(tmp_path / "near.csv", dtype="str")
    assert list(exported) == ["passenger_id", "arm", "coupon", "score"]
    assert exported["arm"].value_counts().to_dict() == {"treatment": 27, "control": 3}
    listed = cli("cohort", "list", "--json", *where)["cohorts"]
    assert [(cohort["name"], cohort["wave"], cohort["size"]) for cohort in listed] == [
        ("forty", 1, 40),
        ("forty", 2, 40),
    ]
    assert cli("cohort", "list", *where).count("luxury") == 2


def test_a_saved_cohort_is_measured_on_the_rides_since(campaign, cli):
    report = cli("campaign", "report", "--cohort", "forty", "--by", "plan", "--json", "--workspace", campaign.path)
    rows = [row for row in report["arms"] + report["other_outcomes"] if row["arm"] == "treatment"]
    assert [(row["outcome"], row["size"], row["rate"], row["lift"], row["cost_per_extra"]) for row in rows] == [
        ("rode", 40, 0.75, 0.5, 6),
        ("rides", 40, 1.5, 1, 3),
        ("spend", 40, 12, 8, 3 / 8),
    ]
    assert (report["waves"], report["warnings"]) == (2, [])
    sizes = pd.DataFrame(report["segments"]).query("outcome == 'rode'").groupby("value")["size"].sum()
    assert sizes.to_dict() == {"new": 40, "plan 0": 20, "plan 1": 20}  # as each wave knew it


def test_a_window_that_the_rides_do_not_cover_is_flagged(campaign):
    report = campaign.campaign_report(cohort="forty", horizon=48, by="wave")
    assert [row["rate"] for row in report.arms] == [1, 1]
    assert {row["value"] for row in report.segments} == {"1", "2"}
    (warning,) = report.warnings
    assert "only 36.0 of the 48 hours of wave 2" in warning


def test_a_wave_that_has_not_finished_gets_no_verdict_and_no_price(campaign):
    early = campaign.campaign_report(cohort="forty", horizon=36.5, outcome="rides").arms[1]
    assert (early["lift_low"] > 0, early["cost_per_extra"], early["verdict"]) == (True, None, "too_early")
    report = campaign.campaign_report(cohort="forty", horizon=36.5, outcome="rides", finished=True)
    assert (report.waves, report.arms[1]["cost_per_extra"], report.arms[1]["verdict"]) == (1, 3, "raised")


def test_a_file_is_not_matched_to_one_of_several_waves_by_guess(campaign, tmp_path):
    treated = campaign.cohort("forty", wave=1).members.query("arm == 'treatment'")["passenger_id"]
    clicks, asked = pd.DataFrame({"user_id": treated, "clicked": 1}), {"cohort": "forty", "outcome": "clicked"}
    with pytest.raises(InputError, match="does not show which it is about"):
        campaign.campaign_report(save(tmp_path, clicks), **asked)
    assert campaign.campaign_report(save(tmp_path, clicks), wave=1, **asked).arms[1]["lift"] == 1
    assert campaign.campaign_report(save(tmp_path, clicks), wave="latest", **asked).arms[1]["lift"] < 1
    assert campaign.campaign_report(save(tmp_path, clicks.assign(Wave=1)), **asked).arms[1]["lift"] == 1


def test_an_earlier_time_leaves_out_listed_passengers_who_had_not_appeared(town):
    everyone = "MATCH (p:Passenger) RETURN p.id"
    for source in ({"ids": ["lapsed", "flew"]}, {"cypher": everyone}):
        assert chosen(town, "2024-04-01", **source) == {"lapsed"}


def test_a_file_of_clicks_is_matched_to_the_saved_arms(campaign, tmp_path):
    treated = campaign.cohort("forty", wave=1).members.query("arm == 'treatment'")["passenger_id"].tolist()
    clicks = pd.DataFrame({"user_id": [*treated[:5], treated[0], "flew"], "clicked": 1, "wave": 1})
    report = campaign.campaign_report(save(tmp_path, clicks), cohort="forty", outcome="clicked", wave="wave")
    assert [(row["size"], row["rate"]) for row in report.arms] == [(20, 0), (20, 0.25)]
    assert not any("match the plan" in warning for warning in report.warnings)

    delivered = pd.DataFrame({"user_id": treated, "clicked": [0, 1] * 10, "wave": 1})
    report = campaign.campaign_report(save(tmp_path, delivered), cohort="forty", outcome="clicked", wave="wave")
    assert "'control' has 0 where 10 were planned" in report.warnings[-1]
    assert report.arms[1]["verdict"] == "off_plan"


@pytest.mark.slow
@without_graph()
def test_cohorts_are_compared_by_name_and_coupon_once_they_have_rides(campaign, tmp_path):
    workspace = Workspace(shutil.copytree(campaign.path, tmp_path / "copy"))
    workspace.create_cohort("unsent", ids=FORTY)
    with pytest.raises(InputError, match="No ride has been loaded since cohort 'unsent'"):
        workspace.campaign_report(cohort="unsent")
    workspace.create_cohort("all", ids=FORTY, holdout=0, coupon="ordinary", at=AT, allow_overlap=True)
    report = workspace.campaign_report(cohort=["forty", "all", "unsent"], outcome="rode")
    assert [(row["value"], row["rate"], row["lift"]) for row in report.segments if row["arm"] == "treatment"] == [
        ("all", 0.5, None),
        ("forty", 0.75, 0.5),
        ("luxury", 0.75, 0.5),
        ("ordinary", 0.5, None),
    ]
    assert report.arms[1]["lift"] == 0.5
    assert ["left out" in report.warnings[0], "no control arm" in report.warnings[-1]] == [True, True]

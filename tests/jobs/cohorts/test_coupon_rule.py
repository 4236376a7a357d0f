"""Who may get a coupon: opt-outs, open waves and comparisons, in cohorts, their exports and `watch`."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from ridegraph import InputError, InputWarning, Workspace
from ridegraph.cli.main import app
from ridegraph.jobs.cohorts.saving import stage_due_waves
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.jobs.intent.record import without_graph
from tests.samples import quick_workspace, random_rides, save, snapshot, write

pytestmark = pytest.mark.slow

PEOPLE = [f"p{i}" for i in range(60)]
RIDES = random_rides(1000).assign(end_at=lambda rides: rides["start_at"])  # so that nobody has an open booking
NOW = RIDES["start_at"].max() + pd.Timedelta(seconds=1)
HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module", autouse=True)
def _no_graph():
    with pytest.MonkeyPatch.context() as patch, without_graph():
        for job in ("publish", "repair"):
            patch.setattr(f"ridegraph.jobs.cohorts.saving.{job}", lambda *arguments: None)
        yield


@pytest.fixture(scope="module")
def _town(_no_graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    workspace = quick_workspace(folder / "workspace", "[intent]\nhorizon = 6\ntrees = 3\n")
    workspace.load(save(folder, RIDES))
    workspace.train_intent(model="gbdt")
    return workspace


@pytest.fixture
def town(_town, tmp_path):
    return Workspace(shutil.copytree(_town.path, tmp_path / "town"))


def ids(cohort, arm=None):
    members = cohort.members
    return set(members["passenger_id"] if arm is None else members.loc[members["arm"] == arm, "passenger_id"])


def event(passenger, at=NOW):
    return {"passenger_id": passenger, "at": str(at), "category": "Bar"}


def watching(workspace, events, **options):
    with pytest.warns(InputWarning, match="learned without map queries"):
        return workspace.watch_intent(events, threshold=0, **options)


def ride_at(workspace, at):
    workspace.load(save(workspace.path.parent, RIDES[1:2].assign(ride_id=f"at {at}", start_at=at, end_at=at)))


def run(workspace, *arguments, **options):
    return CliRunner().invoke(app, [*map(str, arguments), "--workspace", str(workspace.path)], **options)


def test_send_to_holds_the_treatment_arm_alone(town, tmp_path, cli):
    send, both, where = tmp_path / "send.csv", tmp_path / "both.csv", ["--workspace", town.path]
    for command in (["create", "a", "--random", "--size", 20, "--coupon", "gold"], ["show", "a"]):
        cli("cohort", *command, "--send-to", send, "--out", both, *where)
        treated = pd.read_csv(both).query("arm == 'treatment'")[["passenger_id", "coupon"]].reset_index(drop=True)
        assert (len(treated), len(pd.read_csv(both))) == (18, 20)
        pd.testing.assert_frame_equal(pd.read_csv(send), treated)
    cli("cohort", "refresh", "a", "--at", NOW + HOUR, "--send-to", send, *where)
    assert set(pd.read_csv(send)["passenger_id"]) == ids(town.cohort("a", wave=2), "treatment")


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["a.csv", "--dry-run"], "no control arm"), (["a.csv", "--out", "a.csv"], "its own file"), (["a.xls"], ".csv")],
)
def test_a_list_that_must_not_be_written_saves_no_wave(town, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    before = snapshot(tmp_path)
    done = run(town, "cohort", "create", "a", "--random", "--size", 20, "--send-to", *flags)
    assert (done.exit_code, message in done.stderr, snapshot(tmp_path) == before) == (2, True, True)


def test_members_of_an_open_wave_are_left_out_whatever_the_new_waves_time(town):
    first = town.create_cohort("first", random=True, size=20, holdout=0.5)
    for at in (None, NOW - 48 * HOUR, NOW + 480 * HOUR):
        second = town.create_cohort("second", ids=PEOPLE, at=at, dry_run=True)
        assert (ids(second), second.left_out) == (set(PEOPLE) - ids(first), {"open_wave": 20})
    assert not ids(town.refresh_cohort("first", at=NOW + 48 * HOUR, dry_run=True)) & ids(first)
    with pytest.raises(InputError, match=r"open wave: 20.*--allow-overlap"):
        town.create_cohort("second", ids=ids(first))


def test_allowed_overlap_is_counted_among_the_members_and_holds_for_one_wave(town):
    first = town.create_cohort("first", ids=PEOPLE[:20], holdout=0.5)
    second = town.create_cohort("second", ids=PEOPLE[10:40], holdout=0, allow_overlap=True)
    held_out = ids(first, "control") & ids(second)
    assert second.warnings[0].startswith(f"10 members are also in 'first', and {len(held_out)} of them are held out")
    assert set(town.recipients("second")["passenger_id"]) == set(PEOPLE[10:40])
    with pytest.raises(InputError, match="open wave: 30"):
        town.refresh_cohort("second", at=NOW + HOUR)
    ride_at(town, NOW + 40 * HOUR)
    assert f"{len(held_out)} controls of cohort 'first' got another" in town.campaign_report(cohort="first").warnings[0]


def test_a_wave_closes_when_the_data_passes_it_and_not_for_a_stray_date(town):
    first = town.create_cohort("first", ids=PEOPLE[:20])
    ride_at(town, NOW + 35 * HOUR)
    ride_at(town, pd.Timestamp("2052-01-01 09:00"))
    assert town.create_cohort("early", ids=PEOPLE, dry_run=True).left_out == {"open_wave": 20}
    assert "cover only 35.0 of the 36 hours" in town.campaign_report(cohort="first").warnings[0]
    ride_at(town, NOW + 37 * HOUR)
    assert town.create_cohort("backdated", ids=PEOPLE, at=NOW - HOUR, dry_run=True).left_out == {"open_wave": 20}
    second = town.create_cohort("second", ids=PEOPLE, holdout=0.5)
    assert second.size == 60
    assert set(town.recipients("first")["passenger_id"]) == ids(first, "treatment") - ids(second, "control")


def test_a_recurring_wave_obeys_the_rule(town):
    for name in ("daily", "also daily"):
        town.create_cohort(name, random=True, size=10, every=1)
    ride_at(town, NOW + 24 * HOUR)
    with begin_transaction(Folder(town.path), "retrain") as change:
        waves, _ = stage_due_waves(change, lambda *step: None)
    assert [wave.left_out["open_wave"] for wave in waves] == [20, 30]


def test_exclude_leaves_out_every_wave_of_a_cohort(town, cli):
    town.create_cohort("old", random=True, size=10, at=NOW - 120 * HOUR, exclude="old")
    town.refresh_cohort("old", at=NOW - 60 * HOUR)
    flags = ["--random", "--top", 1, "--exclude", "old", "--json", "--workspace", town.path]
    assert cli("cohort", "create", "new", *flags)["left_out"] == {"excluded": 20}
    with pytest.raises(InputError, match="no cohort 'absent'"):
        town.create_cohort("x", ids=PEOPLE, exclude=["absent"])


def test_one_opt_out_list_serves_every_cohort(town, tmp_path, cli):
    where = ["--workspace", town.path]
    added = run(town, "suppress", "add", write(tmp_path, "passenger_id\np1\np2\nnewcomer\np1\n"), "--json")
    assert (json.loads(added.stdout), "'newcomer'" in added.stderr) == ({"added": 3, "total": 3}, True)
    assert cli("suppress", "remove", write(tmp_path, "p2\n"), "--json", *where) == {"removed": 1, "total": 2}
    cli("suppress", "list", "--out", tmp_path / "list.csv", *where)
    listed = pd.read_csv(tmp_path / "list.csv")
    assert (list(listed), list(listed["passenger_id"])) == (["passenger_id", "since"], ["newcomer", "p1"])
    town.load(save(tmp_path, RIDES[1:2].assign(ride_id="new", passenger_id="newcomer")))
    cohort = town.create_cohort("all", random=True, top=1, allow_overlap=True)
    assert (ids(cohort), cohort.left_out) == (set(PEOPLE) - {"p1"}, {"opted_out": 2})


def test_opt_outs_need_a_workspace_so_that_a_mistyped_one_cannot_swallow_them(workspace):
    with pytest.raises(InputError, match="no workspace"):
        workspace.suppress(["p1"])


def test_a_later_opt_out_leaves_the_list_to_send_and_stays_in_the_trial(town):
    leaver = min(ids(town.create_cohort("a", ids=PEOPLE[:20], holdout=0.5), "treatment"))
    town.suppress([leaver])
    cohort = town.cohort("a")
    assert set(town.recipients("a")["passenger_id"]) == ids(cohort, "treatment") - {leaver}
    assert (cohort.treatment, cohort.members["coupon"].count()) == (10, 9)


def test_an_opt_out_outlives_forget_without_keeping_the_id(town, tmp_path):
    who = "someone-who-left"
    theirs = save(tmp_path, RIDES[1:2].assign(ride_id="theirs", passenger_id=who))
    town.load(theirs)
    town.suppress([who])
    town.forget(who, "p1")
    with pytest.warns(InputWarning):
        assert town.suppress([who]) == 0
    town.create_cohort("old list", ids=[who, "p2", "p3"])
    assert town.suppressed().empty
    assert not any(who in pd.read_parquet(file).to_csv() for file in town.path.glob("record/*.parquet"))
    assert next(watching(town, [event("p1")]))["withheld"] == "forgotten"
    town.readmit(who)
    town.load(theirs)
    assert list(town.suppressed()["passenger_id"]) == [who]
    assert town.create_cohort("again", ids=[who, "p4"], dry_run=True).left_out == {"opted_out": 1}


def test_a_running_watch_notices_opt_outs_and_waves_and_says_why(town):
    decisions = watching(town, [event(passenger) for passenger in ("p1", "p2", "p1", "p2", "p3")])
    assert [next(decisions)["coupon"] for _ in range(2)] == [True, True]
    town.create_cohort("a", ids=["p1", "p2"])
    assert next(decisions)["coupon"] is False
    town.suppress(["p2"])
    assert [(one["coupon"], one.get("withheld")) for one in decisions] == [(False, "opted_out"), (True, None)]
    lines = "\n".join(json.dumps(event(passenger)) for passenger in ("p1", "p2"))
    for flags, reasons in (([], ["open_wave", "opted_out"]), (["--allow-overlap"], [None, "opted_out"])):
        done = run(town, "intent", "watch", "--threshold", 0, *flags, input=lines)
        assert [json.loads(line).get("withheld") for line in done.stdout.splitlines()] == reasons


def test_every_file_of_ids_or_events_takes_an_encoding(town, tmp_path):
    town.load(save(tmp_path, RIDES[:2].assign(ride_id=["a", "b"], passenger_id=["Michał", "José"])))
    (file := tmp_path / "ids.csv").write_bytes("passenger_id,rode\nMichał,1\nJosé,1\n".encode("cp1250"))
    flag = ["--encoding", "cp1250"]
    assert run(town, "cohort", "create", "a", "--ids", file, *flag).exit_code == 0
    assert (ids(town.cohort("a")), "encoding" in town.cohort("a").definition) == ({"Michał", "José"}, False)
    assert run(town, "campaign", "report", file, "--cohort", "a", "--outcome", "rode", *flag).exit_code == 0
    assert "suppressed: 2" in run(town, "cohort", "refresh", "a", "--at", NOW + HOUR, "--suppress", file, *flag).stderr
    assert run(town, "suppress", "add", file, *flag).exit_code == 0
    lines = "".join(json.dumps(event(name), ensure_ascii=False) + "\n" for name in ("Michał", "Jose\u0301"))
    for encoding, flags in (("utf-8", flag), ("utf-16", [])):
        done = run(town, "intent", "watch", "--threshold", 0, *flags, input=lines.encode(encoding))
        assert [json.loads(line)["withheld"] for line in done.stdout.splitlines()] == ["opted_out"] * 2
    line = lines.splitlines()[0].encode("cp1250")
    assert json.loads(run(town, "intent", "watch", *flag, input=line).stdout)["passenger_id"] == "Michał"
    assert "--encoding" in run(town, "intent", "watch", input=line).stderr


def test_compared_audiences_are_whole_and_nobody_is_in_two_arms(town):
    alone = (
        town.create_cohort("likely", size=30, dry_run=True),
        town.create_cohort("anyone", random=True, size=30, dry_run=True),
    )
    waves = [
        town.create_cohort("listed", ids=PEOPLE[:30], holdout=0.3),
        town.create_cohort("likely", same_size_as="listed"),
        town.create_cohort("anyone", random=True, same_size_as="listed"),
    ]
    assert [ids(wave) for wave in waves[1:]] == [ids(wave) for wave in alone]
    ride_at(town, NOW + 40 * HOUR)
    again = [town.refresh_cohort(name) for name in ("anyone", "likely", "listed")]  # in any order
    for drawn in (waves, again):
        assert [(wave.size, "open_wave" in wave.left_out) for wave in drawn] == [(30, False)] * 3
        assert [wave.control for wave in drawn] == [9, 9, pytest.approx(9, abs=2)]  # The last may keep too many.
        assert pd.concat(wave.members for wave in drawn).groupby("passenger_id")["arm"].nunique().max() == 1


def test_audiences_whose_arms_cannot_be_shared_fall_under_the_ordinary_rule(town):
    first = town.create_cohort("listed", ids=PEOPLE[:30], holdout=0.5)
    asked = {"random": True, "same_size_as": "listed", "dry_run": True}
    with pytest.raises(InputError, match="mostly one arm of 'listed'"):
        town.create_cohort("picked", suppress=[*ids(first, "treatment"), *PEOPLE[45:]], **asked)
    other_share = town.create_cohort("other", holdout=0.2, **asked)
    ride_at(town, NOW + HOUR)
    for cohort, remedy in ((other_share, "--holdout, 0.5"), (town.create_cohort("late", **asked), "same --at")):
        assert (cohort.left_out, remedy in cohort.warnings[0]) == ({"open_wave": 30}, True)


SOME = st.lists(st.sampled_from(PEOPLE[:5]), min_size=2, max_size=5, unique=True)
NAMES, HOURS = st.sampled_from("abc"), st.sampled_from([0, 0, 1, -30, 50])
RARELY = st.sampled_from([False, False, False, True])
STEPS = st.one_of(
    st.tuples(st.just("create"), NAMES, SOME, HOURS, RARELY, st.none() | NAMES),
    st.tuples(st.just("refresh"), NAMES, HOURS, RARELY),
    st.tuples(st.sampled_from(["suppress", "unsuppress"]), st.sampled_from(PEOPLE[:5])),
    st.tuples(st.just("wait"), st.sampled_from([10, 40])),
)


@pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")
@settings(max_examples=12)
@given(SOME, st.lists(STEPS, min_size=4, max_size=7))
def test_no_sequence_gives_a_coupon_to_an_opt_out_or_an_open_control(_town, first, steps):
    """The oracle is a clock, a set of opt-outs and a list of (end, controls, treated), kept apart from the product."""
    with tempfile.TemporaryDirectory() as scratch:
        town = Workspace(shutil.copytree(_town.path, Path(scratch, "town")))
        now, opted_out, waves, names, asked, overlapped = NOW, set(), [], set(), [], False
        decisions = town.watch_intent(iter(asked.pop, None), threshold=0)  # one watch runs through it all

        def in_open_waves(*arms):
            return {passenger for end, wave in waves if now < end for arm in arms for passenger in ids(wave, arm)}

        for kind, *step in [("create", "a", first, 0, False, None), *steps]:
            wave = None
            if kind == "wait":
                now += step[0] * HOUR
                ride_at(town, now - pd.Timedelta(seconds=1))
            elif kind in ("suppress", "unsuppress"):
                getattr(town, kind)(step)
                opted_out = opted_out | set(step) if kind == "suppress" else opted_out - set(step)
            elif kind == "create" and step[0] not in names:
                name, some, hours, allow, compared = step
                options = {"same_size_as": compared if compared in names else None, "holdout": 0.5, "horizon": 36}
                with suppress(InputError):  # It would be empty.
                    wave = town.create_cohort(name, ids=some, at=now + hours * HOUR, allow_overlap=allow, **options)
            else:
                name, hours, allow = (step[0], *step[2:4]) if kind == "create" else step
                with suppress(InputError):  # It would be empty or too early, or there is no such cohort.
                    wave = town.refresh_cohort(name, at=now + hours * HOUR, allow_overlap=allow)
            if wave:
                assert not ids(wave) & opted_out
                assert allow or not ids(wave, "treatment") & in_open_waves("control")
                assert allow or not ids(wave, "control") & in_open_waves("treatment")
                sent = set(town.recipients(wave.name)["passenger_id"])
                assert sent == ids(wave, "treatment")
                waves.append((pd.Timestamp(wave.at) + 36 * HOUR, wave))
                names, overlapped = names | {wave.name}, overlapped or allow
            for _, saved in waves[:2]:
                sent = set(town.recipients(saved.name, wave=saved.wave)["passenger_id"])
                assert not sent & (opted_out | ids(saved, "control"))
                assert overlapped or not sent & in_open_waves("control")
            for passenger in PEOPLE[:5]:
                asked.append(event(passenger, now))
                is_barred = passenger in opted_out | in_open_waves("control", "treatment")
                assert next(decisions)["coupon"] is not is_barred

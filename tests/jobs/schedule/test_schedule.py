"""The scheduler, mostly with small programs in place of `retrain`, which can hang or crash on demand."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, timedelta
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app
from ridegraph.jobs.schedule import child, scheduler
from ridegraph.jobs.schedule.attempt import ScheduledRetrain
from ridegraph.jobs.schedule.cron import Cron
from ridegraph.jobs.schedule.log import Log
from tests.samples import RIDES, write

DEAF = 'trap "" INT; sleep 60 & echo "$$ $!" >&2; wait'


class Often(Cron):
    def __init__(self, seconds=0.05):
        super().__init__("* * * * *", UTC)
        self.gap = timedelta(seconds=seconds)

    def after(self, moment):
        return moment + self.gap if hasattr(self, "gap") else super().after(moment)


class Watcher(Log):
    """Signals this process at the given count of an event."""

    def __init__(self, event, count=1, number=signal.SIGTERM):
        super().__init__()
        self.event, self.left, self.number = event, count, number

    def __call__(self, level, event, message, **fields):
        super().__call__(level, event, message, **fields)
        self.left -= event == self.event
        if event == self.event and not self.left:
            os.kill(os.getpid(), self.number)


def attempt(script, hours=1.0, on_failure=None):
    return ScheduledRetrain(["sh", "-c", script], Path("/city"), hours, on_failure)


def reporting(report, code=0):
    return f"cat <<'END'\n{json.dumps(report)}\nEND\nexit {code}"


def logged(capsys, event=None):
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    return [line for line in lines if event in (None, line["event"])]


def assert_ended(pids):
    deadline = time.monotonic() + 10
    while any(psutil.pid_exists(pid) and not _is_zombie(pid) for pid in pids):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _is_zombie(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("script", "level", "message"),
    [
        (reporting({"changed": False, "attention": []}), "info", "There was nothing new."),
        ("echo noise; " + reporting({"changed": True, "attention": []}), "info", "Retrained."),
        (reporting({"changed": True, "attention": ["Ratings drifted."]}), "warning", "Ratings drifted."),
        (reporting({"changed": True, "attention": ["Ratings drifted."]}, 1), "error", "Ratings drifted."),
        (reporting({"error": "The disk is full."}, 1), "error", "The disk is full."),
        ("echo Traceback >&2", "error", "The retrain exited with 0 and no report.\nTraceback"),
        ("kill -9 $$", "error", "The retrain was killed by signal 9, as when memory runs out."),
    ],
)
def test_each_outcome_is_logged_and_only_a_failure_raises_the_alarm(script, level, message, capsys, tmp_path):
    attempt(script, on_failure=f"touch '{tmp_path}/alarm'").run(Log(), threading.Event())
    (last,) = [line for line in logged(capsys) if "report" in line]
    assert (last["level"], last["message"]) == (level, message)
    assert (tmp_path / "alarm").exists() == (level == "error")


def test_the_failure_command_gets_the_details_as_data_and_no_credentials(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIDEGRAPH_NEO4J_PASSWORD", 'open "sesame"')
    error = 'Bad file $(touch ran) `touch ran`\'.csv\0 at bolt://me:hunter2@db, open "sesame"'
    alarm = 'cat > stdin; printf %s "$RIDEGRAPH_EXIT_CODE $RIDEGRAPH_WORKSPACE $RIDEGRAPH_ERROR" > variables; exit 3'
    attempt(reporting({"error": error}, 2), on_failure=alarm).run(Log(), threading.Event())

    hidden = "Bad file $(touch ran) `touch ran`'.csv\0 at bolt://***@db, ***"
    details = json.loads(Path("stdin").read_text())
    assert (details["error"], details["exit_code"], details["report"]) == (hidden, 2, {"error": hidden})
    assert Path("variables").read_text() == "2 /city " + hidden.replace("\0", "")
    assert not Path("ran").exists()
    lines = logged(capsys)
    assert (lines[-1]["event"], lines[-1]["exit_code"]) == ("on_failure_failed", 3)
    assert not any(secret in str(lines) for secret in ("sesame", "hunter2"))


@pytest.mark.slow
def test_a_retrain_that_hangs_is_ended_with_all_that_it_started(capsys, monkeypatch):
    monkeypatch.setattr(child, "GRACE_SECONDS", 0.1)
    assert attempt(DEAF, hours=1 / 3600).run(Log(), threading.Event()) == "failed"
    _, pids, failure = logged(capsys)
    assert "--time-limit" in failure["message"]
    assert_ended([int(pid) for pid in pids["message"].split()])


def test_failing_retrains_do_not_end_the_scheduler(capsys):
    missing = ScheduledRetrain(["/no/such/program"], Path("/city"), 1, "false")
    counts = scheduler.run_until_signalled(Often(), missing, Watcher("retrain_failed", 3), now=False)
    assert counts["failed"] >= 3
    assert logged(capsys)[-1]["event"] == "stopped"


def test_a_fault_in_the_scheduler_itself_is_logged_and_does_not_end_it(capsys):
    faulty = ScheduledRetrain(["sh", "-c", reporting({"changed": False})], Path("/city"), 1, None, None, lambda: 1 / 0)
    scheduler.run_until_signalled(Often(), faulty, Watcher("scheduler", 2), now=True)
    faults = logged(capsys, "scheduler")
    assert len(faults) >= 2 and all("ZeroDivisionError" in line["message"] for line in faults)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_retrains_never_overlap_and_a_signal_interrupts_the_running_one(number, capsys, tmp_path):
    slow = attempt("exec sleep 60", on_failure=f"touch '{tmp_path}/alarm'")
    counts = scheduler.run_until_signalled(Often(), slow, Watcher("retrain_skipped", 3, number), now=True)
    assert (counts["finished"], counts["failed"], counts["interrupted"]) == (0, 0, 1)
    lines = logged(capsys)
    assert [line["event"] for line in lines].count("retrain_started") == 1
    assert [line["exit_code"] for line in lines if "report" in line] == [-signal.SIGINT]
    assert not (tmp_path / "alarm").exists()


def test_missed_times_make_one_retrain(capsys):
    class Overslept(Often):
        """Its first time, and five more after it, have passed already."""

        def __init__(self, seconds):
            self.overslept = False  # `Cron` tries the expression first
            super().__init__(seconds)
            self.overslept = True

        def after(self, moment):
            overslept, self.overslept = self.overslept, False
            return moment - 5.5 * self.gap if overslept else super().after(moment)

    quick = attempt(reporting({"changed": False}))
    counts = scheduler.run_until_signalled(Overslept(3600), quick, Watcher("waiting", 2), now=False)
    assert (counts["finished"], counts["skipped"]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cron", "2am"], "five fields"),
        (["--cron", "0 2 * * *", "--timezone", "Lima"], "not a time zone"),
        (["--cron", "0 2 * * *", "--inbox", "nowhere"], "no folder"),
        (["--cron", "0 2 * * *", "--time-limit", "0"], "above 0"),
        (["--cron", "0 2 * * *", "--quiet-days", "-1"], "not a number of days"),
        (["--cron", "0 2 * * *", "--encoding", "klingon"], "is not known"),
    ],
)
def test_bad_flags_are_refused_at_once(flags, message, tmp_path):
    result = CliRunner().invoke(app, ["schedule", *flags, "--workspace", str(tmp_path / "city"), "--json"])
    assert result.exit_code == 2
    assert message in json.loads(result.stdout)["error"]
    assert not (tmp_path / "city").exists()


def test_the_zone_is_the_flags_else_the_workspaces_else_the_machines(graphless, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "run_until_signalled", lambda cron, *_, now: str(cron.zone))
    monkeypatch.setattr("ridegraph.jobs.schedule.cron.get_localzone", lambda: "the machine's")
    monkeypatch.setattr(Cron, "after", lambda self, moment: moment)

    def zone(flag):
        options = {"inbox": None, "on_failure": None, "now": False, "strict": False, "hours": 1}
        return scheduler.schedule(workspace.path, "@daily", timezone=flag, quiet_days=3, encoding=None, **options)

    assert zone(None) == "the machine's"
    workspace.load(write(tmp_path, RIDES), timezone="America/Lima")
    assert [zone(None), zone(""), zone("Asia/Tokyo")] == ["America/Lima", "America/Lima", "Asia/Tokyo"]


@pytest.mark.slow
def test_the_command_runs_the_real_retrain_until_it_is_told_to_stop(tmp_path):
    for folder in ("inbox", "city"):
        (tmp_path / folder).mkdir()
    write(tmp_path / "city", "[retrain]\nsettle_seconds = 0\n", "ridegraph.toml")
    write(tmp_path / "inbox", "colour,shape\nred,round\n")
    write(tmp_path, "raise SystemExit('a file of the user')", "ridegraph.py")
    flags = ["--cron", "@yearly", "--inbox", "inbox", "--now", "--on-failure", "cat > alarm"]
    command = [Path(sys.executable).with_name("ridegraph"), "schedule", *flags, "--workspace", "city", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        try:
            next(line for line in map(json.loads, running.stderr) if line["event"] == "waiting")
        finally:
            running.terminate()
        output, _ = running.communicate(timeout=60)
    assert (running.returncode, json.loads(output)) == (0, {"finished": 0, "failed": 1, "interrupted": 0, "skipped": 0})
    alarm = json.loads((tmp_path / "alarm").read_text())
    assert alarm["error"].startswith("rides.csv was set aside.")
    assert Path(alarm["report"]["set_aside"][0]["moved_to"]).is_file()

"""When `schedule` raises the alarm though the retrain ran to its end, and that the alarm's token stays out of sight."""

import json
import os
import sys
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app
from ridegraph.jobs.schedule import scheduler
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from tests.samples import RIDES, write

NOTHING_NEW = {"changed": False, "attention": [], "set_aside": []}
FAILED = {"error": "The disk is full."}, 1


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def alarm_of(workspace, tmp_path, monkeypatch):
    """Starts a scheduler for one retrain, played by a program that prints a report. Returns the alarm, if any."""

    def run(*flags, cron="@daily", retrain=(NOTHING_NEW, 0), on_failure=True):
        def once(_, attempt, log, now):
            script = f"cat <<'END'\n{json.dumps(retrain[0])}\nEND\nexit {retrain[1]}"
            return {replace(attempt, command=["sh", "-c", script]).run(log, threading.Event()): 1}

        monkeypatch.setattr(scheduler, "run_until_signalled", once)
        alarm = tmp_path / "alarm"
        alarm.unlink(missing_ok=True)
        flags += ("--on-failure", f"cat > '{alarm}'") * on_failure
        words = ["schedule", "--cron", cron, "--timezone", "UTC", "--workspace", workspace.path, *flags]
        run.result = CliRunner().invoke(app, list(map(str, words)))
        assert run.result.exit_code == 0, run.result.output
        return json.loads(alarm.read_text())["error"] if alarm.exists() else None

    return run


@pytest.fixture
def loaded(graphless, workspace, tmp_path):
    """Loads a file, and dates that load so many days ago."""
    workspace.load(write(tmp_path, RIDES))

    def days_ago(days):
        folder = Folder(workspace.path)
        log = Record(folder, folder.manifest()).path("loads")
        pd.read_parquet(log).assign(at=datetime.now(UTC) - timedelta(days=days)).to_parquet(log)

    return days_ago


def test_an_export_that_is_set_aside_raises_the_alarm(alarm_of, inbox):
    report = NOTHING_NEW | {"set_aside": [{"file": "may.csv", "reason": "It is empty.", "moved_to": None}]}
    assert alarm_of("--inbox", inbox, retrain=(report, 0)) == "may.csv was set aside. It is empty."


@pytest.mark.slow
def test_an_inbox_that_stays_empty_raises_the_alarm_however_often_the_scheduler_restarts(alarm_of, inbox, loaded):
    loaded(2.5)
    assert alarm_of("--inbox", inbox) is None
    loaded(4)
    for _ in range(2):
        assert f"No new file has been loaded from the inbox {inbox} for 4.0 days" in alarm_of("--inbox", inbox)


@pytest.mark.slow
def test_the_quiet_days_can_be_set_or_turned_off(alarm_of, inbox, loaded):
    loaded(2)
    assert [bool(alarm_of("--inbox", inbox, "--quiet-days", days)) for days in (1.5, 8, 0)] == [True, False, False]


def test_only_a_schedule_with_an_inbox_expects_files(alarm_of, inbox, loaded, workspace):
    loaded(30)
    assert alarm_of() is None
    write(workspace.path, f"[retrain]\ninbox = '{inbox}'\n", "ridegraph.toml")
    assert "for 30.0 days" in alarm_of()


@pytest.mark.slow
def test_a_weekly_schedule_expects_no_file_before_its_day(alarm_of, inbox, loaded):
    weekly = f"{datetime.now(UTC) - timedelta(days=5):%M %H * * %w}"
    loaded(4.99)
    assert alarm_of("--inbox", inbox, cron=weekly) is None
    loaded(11.99)
    assert "for 12.0 days" in alarm_of("--inbox", inbox, cron=weekly)


def test_an_inbox_that_never_had_a_file_raises_the_alarm(alarm_of, inbox):
    assert alarm_of("--inbox", inbox) is None
    os.utime(inbox, (time.time() - 4 * 86_400,) * 2)
    assert "for 4.0 days" in alarm_of("--inbox", inbox)


@pytest.mark.parametrize("by_environment", [True, False])
def test_the_failure_command_is_not_among_the_shells_arguments(alarm_of, tmp_path, monkeypatch, by_environment):
    seen = tmp_path / "arguments"
    show_the_shell = "import psutil; print(psutil.Process().parent().cmdline())"
    command = f"'{sys.executable}' -c '{show_the_shell}' > '{seen}'; : s3cr3t"
    monkeypatch.setenv("RIDEGRAPH_ON_FAILURE", command if by_environment else "")
    alarm_of(*([] if by_environment else ["--on-failure", command]), retrain=FAILED, on_failure=False)
    assert "/bin/sh" in seen.read_text()
    assert "s3cr3t" not in seen.read_text()


@pytest.mark.parametrize(("status", "event"), [(204, "webhook_called"), (500, "webhook_failed")])
def test_the_scheduler_posts_to_the_webhook_itself_and_never_logs_its_address(alarm_of, monkeypatch, status, event):
    posted = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))["error"]))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RIDEGRAPH_WEBHOOK", f"http://127.0.0.1:{server.server_port}/s3cr3t")
        assert alarm_of(retrain=FAILED) == "The disk is full."
    assert posted == [("/s3cr3t", "The disk is full.")]
    assert event in alarm_of.result.stderr
    assert "s3cr3t" not in alarm_of.result.output

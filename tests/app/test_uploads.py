"""Who may upload a file, and settling in the form what a load would stop at. The server and browser are real."""

import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from typer.testing import CliRunner

from ridegraph.cli.main import app
from ridegraph.views.background.jobs import Upload
from ridegraph.views.managing.upload import preview
from ridegraph.views.snapshot import Snapshot
from tests.app.browser import choose, drawn, running_app
from tests.app.test_browser import browser, log_in, press, tab  # noqa: F401
from tests.samples import random_rides

PASSWORD = "twelve letters"
UPLOAD = """async session => {
    const body = new FormData();
    body.append('file', new Blob(['a,b']), 'rides.csv');
    const headers = {'X-Xsrftoken': document.cookie.match(/_streamlit_xsrf=([^;]+)/)[1]};
    return (await fetch(`/_stcore/upload_file/${session}/one`, {method: 'PUT', body, headers})).status;
}"""


def open_session(page, url):
    """Logs in, and returns the id that the server gives this tab."""
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    page.goto(url)
    log_in(page, PASSWORD)
    drawn(page)
    ids = (ForwardMsg.FromString(frame).new_session.initialize.session_id for frame in frames)
    return next(filter(None, ids))


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost"])
def test_a_short_password_is_refused_on_loopback_too(tmp_path, monkeypatch, address):
    monkeypatch.setattr("ridegraph.cli.commands.serve._free_port", lambda *_: pytest.fail("the app was started"))
    words = ["app", "--no-browser", "--address", address, "--workspace", str(tmp_path)]
    result = CliRunner().invoke(app, words, env={"RIDEGRAPH_APP_PASSWORD": "x"})
    assert result.exit_code == 2
    assert "at least 12 characters" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_server_opens_the_browser_and_stops_cleanly(tmp_path, monkeypatch, number):
    opened, opener = tmp_path / "opened", tmp_path / "browser"
    opener.write_text(f"#!/bin/sh\necho $1 > '{opened}.part' && mv '{opened}.part' '{opened}'")
    opener.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(opener))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "ridegraph", "app", "--port", str(port), "--workspace", tmp_path / "city"]
    with subprocess.Popen(command) as server:
        deadline = time.monotonic() + 60
        while not opened.exists() and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
        server.send_signal(number)
    assert (server.returncode, opened.read_text()) == (0, f"http://127.0.0.1:{port}\n")


def test_uploads_come_after_the_login_and_the_form_settles_encoding_and_statuses(
    browser,  # noqa: F811
    workspace,
    tmp_path,
    monkeypatch,
):
    rides = random_rides(6).assign(status=["terminé", "annulé", "réglé"] * 2, zone="Breña")
    rides.to_csv(tmp_path / "rides.csv", index=False, encoding="cp1252")
    monkeypatch.setenv("RIDEGRAPH_APP_PASSWORD", PASSWORD)
    with running_app(workspace.path) as (url, _), tab(browser, "about:blank") as page:
        session = open_session(page, url)
        page.locator("input[type=file]").set_input_files(tmp_path / "rides.csv")
        assert page.evaluate(UPLOAD, session) == 204

        expect(page.get_by_text("the text is not UTF-8 or UTF-16")).to_be_visible()
        choose(page, "Text encoding", "cp1252")
        for meaning, status in (("a ride", "terminé"), ("a ride", "réglé"), ("no ride", "annulé")):
            choose(page, f"Statuses that mean {meaning}", status)
            page.mouse.click(5, 800)  # on nothing, which closes the list
        press(page, "Load 6 rows")
        expect(page.get_by_text("Read 6 rows: 6 added")).to_be_visible()

        page.context.clear_cookies(name=re.compile("login"))
        refused = page.request.put(f"{url}/_stcore/upload_file/{session}/two", data="a,b")
        assert (refused.status, refused.text()) == (403, "Log in first.")  # though it names a session that has
    snapshot = Snapshot(workspace.path)
    rules = snapshot.manifest.rules.columns("rides")
    assert (rules.completed, rules.cancelled) == (["réglé", "terminé"], ["annulé"])
    upload = Upload("more.csv", (tmp_path / "rides.csv").read_bytes())
    assert preview(snapshot, upload, "rides", encoding=None, sheet=None).first_rows["zone"].iloc[0] == "Breña"

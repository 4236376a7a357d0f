"""The login, in front of an app that records what reaches it. test_browser.py has it in Chromium."""

import asyncio

import pytest

from app.web import login

PASSWORD = "twelve létters"
FORM = b"password=twelve+l%C3%A9tters"


@pytest.fixture
def reached():
    return []


@pytest.fixture
def guarded(reached):
    async def app(scope, receive, send):
        reached.append(await receive())

    return login.Login(app, PASSWORD)


def ask(guarded, method, path, cookie=b"", body=b"", query=b"", on_receive=lambda: None):
    """The status, headers and body of the login's own answer. The method "websocket" opens one."""
    kind, sent = "websocket" if method == "websocket" else "http", []
    scope = {"type": kind, "scheme": "http", "method": method, "path": path, "query_string": query}

    async def receive():
        on_receive()
        return {"type": "http.request" if kind == "http" else "websocket.receive", "body": body}

    async def send(message):
        sent.append(message)

    asyncio.run(guarded(scope | {"headers": [(b"host", b"localhost:8501"), (b"cookie", cookie)]}, receive, send))
    return (sent[0].get("status"), dict(sent[0].get("headers", [])), sent[-1].get("body")) if sent else None


def logged_in(guarded):
    return ask(guarded, "POST", "/", body=FORM)[1][b"set-cookie"].partition(b";")[0]


def test_only_the_health_check_is_open(guarded, reached):
    for cookie in (b"", b"ridegraph_login_8501=", b"ridegraph_login_8501=guess"):
        assert b"Password" in ask(guarded, "GET", "/drivers", cookie)[2]
        assert ask(guarded, "GET", "/media/rides.csv", cookie)[0] == 403
        assert ask(guarded, "PUT", "/_stcore/upload_file/a/b", cookie)[0] == 403
        ask(guarded, "websocket", "/_stcore/stream", cookie)
    assert ask(guarded, "POST", "/", body=FORM * 1000)[0] == 413
    assert not reached
    assert ask(guarded, "GET", "/_stcore/health") is None
    assert reached


def test_the_password_leads_on_to_the_link_that_was_opened(guarded):
    status, headers, _ = ask(guarded, "POST", "/driver", body=FORM, query=b"id=a%26b")
    assert (status, headers[b"location"]) == (303, b"./driver?id=a%26b")
    assert b"HttpOnly" in headers[b"set-cookie"]
    assert b"SameSite=lax" in headers[b"set-cookie"]


@pytest.mark.parametrize("how", ["expired", "ended"])
def test_a_login_stops_working_on_the_server(guarded, monkeypatch, how):
    cookie, began = logged_in(guarded), login.time.time()
    monkeypatch.setattr(login.time, "time", lambda: began + login.LOGIN_SECONDS - 5)
    later = logged_in(guarded)
    assert ask(guarded, "GET", "/media/rides.csv", cookie) is None
    if how == "ended":
        ask(guarded, "POST", "/logout", cookie)
    else:
        monkeypatch.setattr(login.time, "time", lambda: began + login.LOGIN_SECONDS + 5)
    assert ask(guarded, "GET", "/media/rides.csv", cookie)[0] == 403
    assert ask(guarded, "GET", "/media/rides.csv", later) is None


def test_an_open_tab_is_cut_off_when_its_login_expires(guarded, reached, monkeypatch):
    cookie, tomorrow = logged_in(guarded), login.time.time() + 24 * 3600
    ask(guarded, "websocket", "/_stcore/stream", cookie)
    wait = lambda: monkeypatch.setattr(login.time, "time", lambda: tomorrow)  # noqa: E731
    ask(guarded, "websocket", "/_stcore/stream", cookie, on_receive=wait)
    assert [message["type"] for message in reached] == ["websocket.receive", "websocket.disconnect"]

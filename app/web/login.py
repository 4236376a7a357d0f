"""The login, if a password is set. Without one, `ridegraph app` lets only this machine connect.

A login is a random token in a cookie, so it lasts through reloads and tabs. The server keeps the tokens in memory.
"""

import asyncio
import hmac
import secrets
import time
from pathlib import Path
from urllib.parse import parse_qs, quote

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOGIN_SECONDS = 12 * 3600
_LONGEST_FORM = 4096  # bytes
_NO_PAGES = ("/_stcore/", "/media/", "/static/")


class Login:
    """Answers with the password form, or a refusal, until a browser has logged in. Only the health check is open."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password
        self._expiries: dict[str, float] = {}  # by token
        self._one_guess_at_a_time = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/_stcore/health":
            return await self._app(scope, receive, send)
        token = HTTPConnection(scope).cookies.get(_cookie_name(scope), "")
        if scope["type"] == "websocket":
            return await self._stream(token, scope, receive, send)
        if (scope["method"], scope["path"]) == ("POST", "/logout"):
            self._expiries.pop(token, None)
            response: Response = RedirectResponse("./", 303)
        elif scope["path"].startswith(_NO_PAGES) and not self._admits(token):
            response = PlainTextResponse("Log in first.", 403)
        elif scope["method"] == "POST" and not scope["path"].startswith(_NO_PAGES):
            response = await self._guess(Request(scope, receive))  # even with a login, which another tab may have made
        elif self._admits(token):
            return await self._app(scope, receive, send)
        else:
            response = _form()
        await response(scope, receive, send)

    def _admits(self, token: str) -> bool:
        return time.time() < self._expiries.get(token, 0)

    async def _stream(self, token: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass on an open tab's messages for as long as its login lasts."""

        async def receive_while_admitted() -> Message:
            message = await receive()
            return message if self._admits(token) else {"type": "websocket.disconnect", "code": 1008}

        if self._admits(token):
            await self._app(scope, receive_while_admitted, send)
        else:
            await send({"type": "websocket.close", "code": 1008})

    async def _guess(self, request: Request) -> Response:
        """Check a submitted password. The right one leads on to the address that was asked for."""
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _LONGEST_FORM:
                return PlainTextResponse("That is too long for a password.", 413)
        given = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        async with self._one_guess_at_a_time:
            if not hmac.compare_digest(given.encode(), self._password.encode()):
                await asyncio.sleep(1)
                return _form("That is not the password.")
        token = secrets.token_urlsafe()
        self._expiries = {old: end for old, end in self._expiries.items() if self._admits(old)}
        self._expiries[token] = time.time() + LOGIN_SECONDS
        page, query = quote(request.scope["path"].rpartition("/")[2]), request.scope["query_string"].decode("latin-1")
        response = RedirectResponse(f"./{page}?{query}".removesuffix("?"), 303)
        is_encrypted = request.headers.get("x-forwarded-proto", request.scope["scheme"]) == "https"
        response.set_cookie(_cookie_name(request.scope), token, LOGIN_SECONDS, secure=is_encrypted, httponly=True)
        return response


def _cookie_name(scope: Scope) -> str:
    """Name the cookie after the port, since a browser shares cookies among all the apps of one host."""
    host = HTTPConnection(scope).headers.get("host", "")
    return "ridegraph_login_" + "".join(filter(str.isdecimal, host.rpartition(":")[2]))


def _form(problem: str = "") -> Response:
    page = Path(__file__).with_name("login.html").read_text().replace("{problem}", problem)
    return HTMLResponse(page, headers={"Cache-Control": "no-store", "X-Frame-Options": "DENY"})

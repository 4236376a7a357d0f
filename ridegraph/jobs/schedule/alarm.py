"""Telling someone that a scheduled retrain failed: by a shell command, a webhook or both.

Either may hold a token. Any local user can read a process's arguments, so neither is ever put among them, or logged.
"""

import json
import sys
import threading
import urllib.request
from collections import deque
from http.client import HTTPException
from logging import ERROR, INFO
from typing import Any
from urllib.error import HTTPError

from ridegraph.errors import InputError
from ridegraph.jobs.schedule.child import run_child
from ridegraph.jobs.schedule.log import Log, without_secrets

WEBHOOK_VARIABLE = "RIDEGRAPH_WEBHOOK"
_SHELL = ["/bin/sh", "-c", 'eval "$RIDEGRAPH_ON_FAILURE"']
if sys.platform == "win32":
    _SHELL = ["cmd", "/d", "/c", "%RIDEGRAPH_ON_FAILURE%"]
_COMMAND_SECONDS = 300
_WEBHOOK_SECONDS = 15
_LINES_KEPT = 10
_LONGEST_VARIABLE = 2000


def check_webhook(address: str) -> None:
    """Raise `InputError`, without quoting the address, unless it begins with http:// or https://."""
    if not address.startswith(("https://", "http://")):
        raise InputError(f"{WEBHOOK_VARIABLE} is not a web address. Give one that begins with https://, or unset it.")


def run_failure_command(command: str, details: dict[str, Any], log: Log, stop: threading.Event) -> None:
    """Run the --on-failure command in a shell, and log how it went.

    The details hold text from users' files, so they reach the command only as data: as JSON on its standard input, and
    in RIDEGRAPH_ERROR, RIDEGRAPH_EXIT_CODE and RIDEGRAPH_WORKSPACE. Setting `stop` interrupts it.
    """
    details, stderr_tail = without_secrets(details), deque[str](maxlen=_LINES_KEPT)
    variables = {
        f"RIDEGRAPH_{name.upper()}": str(details[name]).replace("\0", "")[:_LONGEST_VARIABLE]
        for name in ("error", "exit_code")
    }
    variables = {name: text.encode(errors="replace").decode() for name, text in variables.items()}
    try:
        code = run_child(
            _SHELL,
            seconds=_COMMAND_SECONDS,
            stop=stop,
            on_stderr=stderr_tail.append,
            stdin=json.dumps(details) + "\n",
            environment=variables | {"RIDEGRAPH_WORKSPACE": details["workspace"], "RIDEGRAPH_ON_FAILURE": command},
        ).code
    except OSError as error:
        code = 127
        stderr_tail.append(str(error))
    if code:
        log(ERROR, "on_failure_failed", "\n".join(["The --on-failure command failed.", *stderr_tail]), exit_code=code)
    else:
        log(INFO, "on_failure_ran", "Ran the --on-failure command.")


def call_webhook(address: str, details: dict[str, Any], log: Log) -> None:
    """Post the details to the webhook as JSON, and log how it went. A failure is logged, not raised."""
    try:
        body = json.dumps(without_secrets(details)).encode()
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=_WEBHOOK_SECONDS):
            log(INFO, "webhook_called", f"Posted the failure to {WEBHOOK_VARIABLE}.")
    except HTTPError as error:
        log(ERROR, "webhook_failed", f"{WEBHOOK_VARIABLE} answered with status {error.code}.")
    except OSError as error:
        log(ERROR, "webhook_failed", f"{WEBHOOK_VARIABLE} could not be reached: {getattr(error, 'reason', error)}.")
    except (HTTPException, ValueError):  # their messages quote the address
        log(ERROR, "webhook_failed", f"{WEBHOOK_VARIABLE} is not the address of a web server. Check it.")

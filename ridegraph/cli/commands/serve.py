"""The `app` command, which checks the address and the password and then starts the Streamlit app."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Option, Typer

from ridegraph.cli.options import AsJson, Debug, NoBrowser, Port, WorkspaceDir
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.errors import InputError
from ridegraph.views import OPEN_VARIABLE, PASSWORD_VARIABLE

app = Typer()


_SCRIPT = Path(__file__).parents[3] / "app" / "web" / "launch.py"
_LEAST_PASSWORD = 12
# As flags, because those outrank any Streamlit settings that the user keeps for other apps.
_SETTINGS = {
    "browser.gatherUsageStats": False,
    "server.headless": True,
    "server.showEmailPrompt": False,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableStaticServing": False,
    "server.enableAgentApi": False,
    "server.baseUrlPath": "",
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 500,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": False,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # it would follow each poll too, and cost an idle tab a fifth of a core
    "theme.light.primaryColor": "#1f6fd0",
    "theme.dark.primaryColor": "#3b8ef0",
}


@app.command("app")
def serve(
    port: Port = None,
    no_browser: NoBrowser = False,
    address: Annotated[
        str, Option(metavar="A", help=f"Any but loopback needs a password in {PASSWORD_VARIABLE}.")
    ] = "127.0.0.1",
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Open the analyst's app, until Ctrl+C."""
    with terminal(workspace, as_json, debug) as screen:
        become_the_app(screen, address, port, browser=not no_browser, debug=debug)


def become_the_app(screen: Terminal, address: str, port: int | None, *, browser: bool, debug: bool) -> NoReturn:
    """Replace this process with the app's server, so that a signal to this process ends the server.

    Args:
        screen: The command's terminal, whose workspace the app shows.
        address: The address to listen on.
        port: The port, or None for the first free one from 8501.
        browser: Whether to open a browser once the server listens.
        debug: Whether pages show the tracebacks of errors.

    Raises:
        InputError: The password is too short, or is missing for an address other than loopback; the port cannot be
            used; or the workspace is a file.
    """
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if 0 < len(password) < _LEAST_PASSWORD:  # with a password the app answers to any host name, even on loopback
        raise InputError(
            f"{PASSWORD_VARIABLE} is too short to protect the app. Set a password of at least {_LEAST_PASSWORD} "
            "characters, or unset it to serve this machine alone."
        )
    if not password and not _is_loopback(address):
        raise InputError(
            f"--address {address} would show your rides to other machines, so the app needs a login. Set "
            f"{PASSWORD_VARIABLE} to a password of at least {_LEAST_PASSWORD} characters, or leave --address out."
        )
    path, port = screen.workspace.path, _free_port(address, port)
    if path.is_file():
        raise InputError(f"{path} is a file. Give --workspace a folder.")
    settings = _SETTINGS | {"server.address": address, "server.port": port}
    settings |= {"client.showErrorDetails": "full" if debug else "type"}
    flags = [f"--{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in settings.items()]
    if not password:  # a proxy, or another site's name pointed at this machine, would serve the app to others
        flags += [f"--server.allowedHosts={host}" for host in ("localhost", "127.0.0.1", address)]
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    screen.show({"url": url, "workspace": str(path)}, f"RideGraph is starting at {url}. Press Ctrl+C to stop it.")
    command = [sys.executable, "-P", str(_SCRIPT), *flags]
    os.dup2(2, 1)  # the rest is a log, and Streamlit cannot stop if it cannot print
    to_open = url.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:") if browser else ""
    environment = os.environ | {"RIDEGRAPH_WORKSPACE": str(path), OPEN_VARIABLE: to_open}
    if sys.platform == "win32":  # where no process can be replaced. Ctrl+C reaches both, and the server ends first
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _free_port(address: str, asked: int | None) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in [asked] if asked else range(8501, 8551):
        try:
            with socket.create_server((address, port), family=family):
                return port
        except OSError as error:
            is_system_error = error.errno is not None and error.errno > 0  # a failed name lookup has a negative number
            problem = os.strerror(error.errno or 0) if is_system_error else "it is no address of this machine"
    raise InputError(f"The app cannot listen on {address}, port {port}: {problem}. Give another --port or --address.")

"""Starting, finding and stopping the Neo4j server that lives in one folder."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from graph.errors import GraphError
from graph.server.jars import fetch_jars, find_java
from graph.stores.bolt import Bolt

_OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")]
_START_SECONDS = 180
_STOP_SECONDS = 120
_SETTINGS = """\
# Written by RideGraph at every start.
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.http.enabled=false
server.https.enabled=false
dbms.usage_report.enabled=false
client.allow_telemetry=false
server.bolt.telemetry.enabled=false
dbms.security.allow_csv_import_from_file_urls=false
internal.dbms.cypher_ip_blocklist=0.0.0.0/0,::/0
server.memory.pagecache.size={page_cache_mib}m
db.tx_log.preallocate=false
db.tx_log.rotation.retention_policy=keep_none
"""


class LocalServer:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.password_file = self.home / "password"
        self._state_file = self.home / "server.json"
        self._log = self.home / "console.log"

    def process(self) -> psutil.Process | None:
        """The running server. A reused process id, or the server of the folder that this was copied from, is not it."""
        with suppress(FileNotFoundError, psutil.Error):
            state = json.loads(self._state_file.read_text(encoding="utf-8"))
            process = psutil.Process(state["pid"])
            if f"--home-dir={self.home}" in process.cmdline():
                return process
        return None

    def bolt(self) -> Bolt | None:
        """How to reach the server, or None if it is not running."""
        if self.process() is None:
            return None
        port = json.loads(self._state_file.read_text(encoding="utf-8"))["port"]
        return Bolt(f"bolt://127.0.0.1:{port}", "neo4j", self.password_file.read_text(encoding="utf-8").strip())

    def start(self) -> Bolt:
        """Start the server unless it is running, and return once it answers queries."""
        if self.process() is None:
            java = [find_java(), *_OPENS, "-Dfile.encoding=UTF-8", "-cp", str(fetch_jars() / "*")]
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            port = self._configure()
            if not self.password_file.exists():
                self._set_password(java)
            self._launch(java, port)
        deadline = time.monotonic() + _START_SECONDS
        while (bolt := self.bolt()) and time.monotonic() < deadline:
            with suppress(GraphError), bolt.explained(), bolt.driver() as driver:
                driver.verify_connectivity()
                driver.execute_query("RETURN 1", database_=bolt.database)
                return bolt
            time.sleep(0.25)
        self.stop()
        raise GraphError(f"The local Neo4j did not start. Its output is in {self._log}.")

    def stop(self) -> None:
        if process := self.process():
            process.terminate()
            deadline = time.monotonic() + _STOP_SECONDS
            while self.process():  # not wait(): an ended server that nobody reaps would keep it waiting
                if time.monotonic() > deadline:
                    raise GraphError(f"The local Neo4j (process {process.pid}) has not stopped. See {self._log}.")
                time.sleep(0.1)
        self._state_file.unlink(missing_ok=True)

    def _configure(self) -> int:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        settings = _SETTINGS.format(port=port, page_cache_mib=psutil.virtual_memory().total // 8 // 2**20)
        (self.home / "conf").mkdir(exist_ok=True)
        (self.home / "conf" / "neo4j.conf").write_text(settings, encoding="utf-8")
        return port

    def _set_password(self, java: list[str]) -> None:
        # Java reads the arguments from a file, which keeps the password out of the process list.
        password, arguments = secrets.token_hex(24), self.home / "arguments"
        _write_private(arguments, f"org.neo4j.cli.AdminTool dbms set-initial-password {password}")
        environment = os.environ | {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}
        with self._log.open("ab") as log:
            done = subprocess.run([*java, f"@{arguments}"], env=environment, stdout=log, stderr=log)
        arguments.unlink()
        if done.returncode:
            raise GraphError(f"The local Neo4j could not be given a password. Its output is in {self._log}.")
        _write_private(self.password_file, password + "\n")

    def _launch(self, java: list[str], port: int) -> None:
        entry = [
            "org.neo4j.server.CommunityEntryPoint",
            f"--home-dir={self.home}",
            f"--config-dir={self.home / 'conf'}",
        ]
        with self._log.open("wb") as log:
            server = subprocess.Popen(
                [*java, *entry, "--console-mode"],
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._state_file.write_text(json.dumps({"pid": server.pid, "port": port}), encoding="utf-8")


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")

"""Starting, finding and stopping the Neo4j server that lives in one folder."""

import json
import os
import re
import secrets
import shutil
import socket
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen, run

import psutil
from filelock import FileLock, Timeout

from graph.errors import GraphError
from graph.server.added_data import restore_added_data, save_added_data
from graph.server.additions import restore_additions, save_additions
from graph.server.jars import java_command
from graph.stores.bolt import Bolt

_ENTRY = "org.neo4j.server.CommunityEntryPoint"
_DATABASE = ("databases/neo4j", "transactions/neo4j")  # under data/
_START_SECONDS = 180
_STOP_SECONDS = 120
# Neo4j limits what transactions hold to 70% of its heap, but builds each row of a reply outside it, whole and past any
# timeout. This ends a query with a vast row. RideGraph's own messages, in both directions, are some tens of MiB.
_MESSAGE_MEMORY = "-XX:MaxDirectMemorySize=384m"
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
internal.dbms.bolt.netty_server_shutdown_quiet_period=0
server.memory.pagecache.size={page_cache_mib}m
db.tx_log.preallocate=false
db.tx_log.rotation.retention_policy=keep_none
"""


class LocalServer:
    """The Neo4j server whose settings, password and data are in one folder. It outlives this process.

    Attributes:
        home: The folder.
        password_file: The file with the generated password, which only its owner can read.
    """

    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.password_file = self.home / "password"
        self._state_file = self.home / "server.json"
        self._log = self.home / "console.log"
        self._settings = self.home / "conf" / "neo4j.conf"
        self._incoming = self.home / "incoming"  # a whole database, which the next start puts in place
        self._arriving = self.home / "incoming.partial"  # the same, until it is whole
        self._restarting = self.home / "restarting"  # exists while the server is down only to install it
        self._restart_lock = self.home / "restart.lock"
        self._additions = self.home / "additions.json"  # users' indexes, until the next database has them too
        self._added_data = self.home / "added-data.json"  # and their data, likewise

    def process(self) -> psutil.Process | None:
        """Return the server's process, or None if it is not running.

        Neither a process that has reused its id counts, nor the server of a folder that this one was copied from.
        """
        try:
            candidates = [json.loads(self._state_file.read_text(encoding="utf-8"))["pid"]]
        except FileNotFoundError:
            return None
        except ValueError:  # whoever was launching it was killed before noting its id
            candidates = psutil.pids()
        for pid in candidates:
            with suppress(psutil.Error):
                if {_ENTRY, f"--home-dir={self.home}"} <= set((process := psutil.Process(pid)).cmdline()):
                    return process
        return None

    def bolt(self) -> Bolt | None:
        """Return the server's address and login, or None if it is not running."""
        if self.process() is None:
            return None
        address = re.findall(r"listen_address=(.+)", self._settings.read_text(encoding="utf-8"))[0]
        return Bolt(f"bolt://{address}", "neo4j", self.password_file.read_text(encoding="utf-8").strip(), "neo4j")

    def start(self) -> Bolt:
        """Start the server unless it is running, and return once it answers queries."""
        if self.process() is None:
            java = java_command()
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._configure()
            if not self.password_file.exists():
                self._set_password(java)
            self._launch(java)
        return self._answering()

    def stop(self) -> None:
        """Stop the server if it is running, and give up any restart that was cut short."""
        self._restarting.unlink(missing_ok=True)
        self._halt()

    def has_database(self) -> bool:
        """Return whether any file of a database is here, whether or not the server is running."""
        folders = (self._incoming, self._arriving, *(self.home / "data" / p for p in _DATABASE))
        return any(file.is_file() for folder in folders for file in folder.rglob("*"))

    def replace_database(
        self, data: Path | None, *, restart: bool = True, kept: Mapping[str, Container[str]] | None = None
    ) -> bool:
        """Put the database in `data`, or with None an empty one, in the place of the server's.

        This is the only way to erase: Neo4j keeps deleted values in its store, its indexes and its transaction log.
        The server's logs go too. If it is running, users' indexes and constraints are carried over. After a kill it
        holds the old database or the new, and `resume` brings it back.

        Args:
            data: The folder of the new database.
            restart: Whether the server comes back, on the same port.
            kept: If given, users' data is carried over too, but for what they attached to RideGraph's other nodes than
                those with these keys, by label. The database must bear a stamp.

        Returns:
            Whether any data of users' is carried over.
        """
        with FileLock(self._restart_lock):
            is_carried = False
            for file in self.home.glob(f"{self._added_data.stem}.*"):  # a running server has restored them
                file.unlink()
            if bolt := self.bolt():
                save_additions(bolt, self._additions)
                is_carried = kept is not None and save_added_data(bolt, self._added_data, kept)
            if restart:
                self._restarting.touch()
            self._halt()
            self._install_incoming()  # what an earlier replacement left
            if data:
                shutil.move(data, self._arriving)
            for part in _DATABASE:
                (self._arriving / part).mkdir(parents=True, exist_ok=True)
            self._arriving.rename(self._incoming)
            self._install_incoming()
            if restart:
                self._launch(java_command())
                self._answering()
        return is_carried

    def is_restarting(self) -> bool:
        """Return whether `replace_database` is restarting the server, or was killed while it did."""
        return self._restarting.exists()

    def resume(self) -> None:
        """Bring back a server whose restart was cut short. Raise GraphError while a restart is going on."""
        if not self.is_restarting():
            return
        try:
            with FileLock(self._restart_lock, timeout=0):
                self._halt()  # it may be on its way down or up
                self.start()
        except Timeout:
            raise GraphError("The graph is being updated by another command. Try again when it ends.") from None

    def _answering(self) -> Bolt:
        """Wait until the server answers, finish any restart, and return its address and login."""
        deadline = time.monotonic() + _START_SECONDS
        while (bolt := self.bolt()) and time.monotonic() < deadline:
            with suppress(GraphError), bolt.explained(), bolt.driver() as driver:
                driver.verify_connectivity()
                driver.execute_query("RETURN 1", database_=bolt.database)
                restore_added_data(bolt, self._added_data)
                restore_additions(bolt, self._additions)
                self._restarting.unlink(missing_ok=True)
                return bolt
            time.sleep(0.25)
        self.stop()
        raise GraphError(f"The local Neo4j did not start. Its output is in {self._log}.")

    def _halt(self) -> None:
        if process := self.process():
            process.terminate()
            deadline = time.monotonic() + _STOP_SECONDS
            while self.process():  # not wait(): an ended server that nobody reaps would keep it waiting
                if time.monotonic() > deadline:
                    raise GraphError(f"The local Neo4j (process {process.pid}) has not stopped. See {self._log}.")
                time.sleep(0.1)
        self._state_file.unlink(missing_ok=True)

    def _configure(self) -> None:
        """Write the server's settings, with a port that is free now."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        settings = _SETTINGS.format(port=port, page_cache_mib=psutil.virtual_memory().total // 8 // 2**20)
        self._settings.parent.mkdir(exist_ok=True)
        self._settings.write_text(settings, encoding="utf-8")

    def _install_incoming(self) -> None:
        """Put an incoming database in place. Each step can be done again."""
        if self._incoming.exists():  # the logs quote failed queries, and the values in them
            shutil.rmtree(self.home / "logs", ignore_errors=True)
            self._log.unlink(missing_ok=True)
        for part in _DATABASE:
            new, old = self._incoming / part, self.home / "data" / part
            if new.exists():
                if old.exists():
                    shutil.rmtree(old)
                old.parent.mkdir(parents=True, exist_ok=True)
                new.rename(old)
        for leftover in (self._incoming, self._arriving):
            shutil.rmtree(leftover, ignore_errors=True)

    def _set_password(self, java: list[str]) -> None:
        # Java reads the arguments from a file, which keeps the password out of the process list.
        password, arguments = secrets.token_hex(24), self.home / "arguments"
        _write_private(arguments, f"org.neo4j.cli.AdminTool dbms set-initial-password {password}")
        environment = os.environ | {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}
        with self._log.open("ab") as log:
            done = run([*java, f"@{arguments}"], env=environment, stdout=log, stderr=log)
        arguments.unlink()
        if done.returncode:
            raise GraphError(f"The local Neo4j could not be given a password. Its output is in {self._log}.")
        _write_private(self.password_file, password + "\n")

    def _launch(self, java: list[str]) -> None:
        self._install_incoming()
        self._state_file.write_bytes(b"")
        folders = [f"--home-dir={self.home}", f"--config-dir={self._settings.parent}"]
        command = [*java, _MESSAGE_MEMORY, _ENTRY, *folders, "--console-mode"]
        with self._log.open("wb") as log:
            server = Popen(command, cwd=self.home, stdin=DEVNULL, stdout=log, stderr=log, start_new_session=True)
        self._state_file.write_text(json.dumps({"pid": server.pid}), encoding="utf-8")
        while server.poll() is None and self.process() is None:  # a new process shows no command line for a moment
            time.sleep(0.01)


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")

"""A real PostgreSQL of the tests' own, in a temporary folder and on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.warehouse.databases import PASSWORD, Warehouse


def postgres_programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not any(found):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("a real PostgreSQL needs initdb")
    return Path(next(filter(None, found))).resolve().parent


@pytest.fixture(scope="session")
def _postgres():
    programs, user = postgres_programs(), "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:  # pytest's own folder is closed to others
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            for path in (folder, folder / "password"):
                shutil.chown(path, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        run(
            "initdb",
            "--username=analyst",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "-EUTF8",
            "--no-locale",
        )
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c timezone=UTC"
        run("pg_ctl", "--wait", "--log=log", "-o", settings, "start")
        try:
            yield sa.URL.create("postgresql", "analyst", PASSWORD, "127.0.0.1", port, "postgres")
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


@pytest.fixture
def postgres(_postgres):
    """An empty database that asks for a password."""
    name = f"test_{uuid.uuid4().hex}"
    Warehouse(_postgres).run(f"CREATE DATABASE {name}")
    return Warehouse(_postgres.set(database=name))


@pytest.fixture
def sqlite(tmp_path):
    return Warehouse(sa.make_url(f"sqlite:///{tmp_path / 'warehouse.db'}"))


@pytest.fixture(params=[pytest.param("postgres", marks=pytest.mark.slow), "sqlite"])
def either_database(request):
    if request.param == "postgres":
        database = request.getfixturevalue("postgres")
        for variable in ("RIDEGRAPH_SQL_PASSWORD", "RIDEGRAPH_OUT_SQL_PASSWORD"):
            request.getfixturevalue("monkeypatch").setenv(variable, PASSWORD)
        return database
    return request.getfixturevalue("sqlite")

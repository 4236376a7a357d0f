import gc
import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from graph.server.local import LocalServer
from ridegraph import Workspace, simulate_city
from tests.samples import QUICK, printed, quick_workspace, write
from tests.workspace.stored.make import STORED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("RIDEGRAPH_")]:
    del os.environ[name]  # no test may reach the developer's own workspace or server

# A test's Neo4j is gone before Java's optimising compiler or concurrent collector has paid for itself.
os.environ.setdefault(
    "JAVA_TOOL_OPTIONS",
    "-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC "
    "-XX:InitialRAMPercentage=5 -XX:MetaspaceSize=256m -XX:+UseTransparentHugePages "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
)
gc.set_threshold(50_000)  # each full collection walks the million objects that torch and pandas import

LAST = ("ml", "graph", "ingest")  # these folders' short files end the run, so that the workers end together
SLOW_FIXTURES = {"java_and_maven", "browser", "real_data", "built_once", "story", "watched", "demo", "planted"}


def uses_the_server(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    stores = [value for name, value in parameters.items() if name.endswith("_store")]
    return "_server" in item.fixturenames or "neo4j" in stores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if uses_the_server(item) or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    if hasattr(config, "workerinput"):
        deal_out(items)


def deal_out(items):
    """One worker takes every test of the shared Neo4j, so that it starts once. The others are dealt out by file."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("neo4j" if uses_the_server(item) else item.nodeid.split("::")[0]))
    places = {folder: place for place, folder in enumerate(LAST, 1)}
    items.sort(key=lambda item: -1 if uses_the_server(item) else places.get(item.nodeid.split("/")[1], 0))


@pytest.fixture(scope="session")
def built_once(tmp_path_factory, worker_id):
    """`built_once(build)` is this worker's copy of the folder that `build(folder)` fills once for all workers."""
    common = tmp_path_factory.getbasetemp()
    common = common if worker_id == "master" else common.parent

    def copy_of(build):
        built = common / build.__name__
        with FileLock(built.with_suffix(".lock")):
            if not built.exists():
                build(folder := tmp_path_factory.mktemp("building"))
                folder.rename(built)
        return shutil.copytree(built, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)

    return copy_of


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data; they cannot be shipped with the project")
    return folder


@pytest.fixture(scope="session")
def java_and_maven():
    if not (shutil.which("java") and shutil.which("mvn")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("a real Neo4j server needs Java and Maven")


@pytest.fixture(scope="session")
def _server(java_and_maven, tmp_path_factory):
    server = LocalServer(tmp_path_factory.mktemp("neo4j"))
    try:
        yield server.start()
    finally:
        if process := server.process():
            process.kill()  # its data is not wanted, and a clean stop takes seconds


class Database:
    """Direct access to the tests' own Neo4j server."""

    def __init__(self, bolt, driver):
        self.uri, self.password, self._driver = bolt.uri, bolt.password, driver

    def run(self, cypher):
        return [record.values() for record in self._driver.execute_query(cypher, database_="neo4j").records]


@pytest.fixture
def neo4j(_server, monkeypatch):
    """An empty database, with its password in the environment."""
    monkeypatch.setenv("RIDEGRAPH_NEO4J_PASSWORD", _server.password)
    with _server.driver() as driver:
        database = Database(_server, driver)
        database.run("MATCH (n) DETACH DELETE n")
        yield database


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def graphless(monkeypatch):
    """Loads and undos leave even the spots to the first query, which most tests of the record never ask."""
    for job in ("load", "undo"):
        monkeypatch.setattr(f"ridegraph.jobs.data.{job}.publish", lambda change, *_: change.update(graph=None))


@pytest.fixture(params=["embedded", "neo4j"])
def either_store(request, tmp_path, monkeypatch):
    """An empty workspace that trains quickly, once on each store."""
    if request.param == "neo4j":
        monkeypatch.setenv("RIDEGRAPH_NEO4J_URI", request.getfixturevalue("neo4j").uri)
    return quick_workspace(tmp_path / "workspace")


@pytest.fixture(scope="session")
def city(tmp_path_factory):
    """The files of a small simulated city, by table."""
    return simulate_city(tmp_path_factory.mktemp("city"), rides=2000, seed=1)


@pytest.fixture(scope="session")
def _trained(city, built_once):
    def trained_city(folder):
        workspace = quick_workspace(folder / "workspace")
        for table in ("rides", "stops", "drivers"):
            workspace.load(city[table], table=table)
        workspace.train()
        workspace.query("RETURN 1")  # builds the graph once, for all the copies

    return Workspace(built_once(trained_city) / "workspace")


@pytest.fixture
def trained(_trained, tmp_path):
    """A copy of a workspace trained on `city`."""
    return Workspace(shutil.copytree(_trained.path, tmp_path / "trained"))


@pytest.fixture(scope="session")
def _upgraded(built_once):
    def trained_further(folder):
        shutil.unpack_archive(STORED / "format-1.zip", folder)
        write(folder, QUICK, "ridegraph.toml")
        Workspace(folder).train()
        Workspace(folder).query("RETURN 1")

    return built_once(trained_further)


@pytest.fixture
def upgraded(_upgraded, tmp_path):
    """A copy of the stored format 1 workspace with a run of today's added: small, and with a run of each format."""
    return Workspace(shutil.copytree(_upgraded, tmp_path / "upgraded"))


@pytest.fixture
def cli():
    """The command line, in this process. Returns its JSON with --json, else its text."""

    def run(*arguments):
        text = printed(*arguments)
        return json.loads(text) if "--json" in arguments else text

    return run

"""Java and Neo4j's jars, fetched once into the user's cache."""

import os
import re
import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from graph.errors import GraphError

NEO4J_VERSION = "5.26.30"
_OLDEST_JAVA = 17
_OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")]
_INSTEAD = "or give `load` a server of your own with --neo4j, or stay on the embedded store, which needs neither"


def java_command() -> list[str]:
    """Return the start of a command that runs Java with Neo4j's jars. Options and a main class follow it."""
    return [_find_java(), *_OPENS, "-Dfile.encoding=UTF-8", "-cp", str(_fetch_jars() / "*")]


def _find_java() -> str:
    """Return the path of Java, from JAVA_HOME or the PATH. Raise GraphError if it is missing or too old."""
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home) / "bin")) or shutil.which("java")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', banner)
    if not java or not version or int(version[1]) < _OLDEST_JAVA:
        raise GraphError(f"A local Neo4j needs Java {_OLDEST_JAVA} or later, and Maven. Install them, {_INSTEAD}.")
    return java


def _fetch_jars() -> Path:
    """Return the folder of Neo4j's jars, which Maven fills on the first call. It appears whole or not at all."""
    cache = user_cache_path("ridegraph", ensure_exists=True)
    jars = cache / f"neo4j-{NEO4J_VERSION}"
    with FileLock(cache / "neo4j.lock"):
        if jars.exists():
            return jars
        if (maven := shutil.which("mvn")) is None:
            raise GraphError(
                f"A local Neo4j is downloaded with Maven, and `mvn` was not found. Install it, {_INSTEAD}."
            )
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            Path(scratch, "pom.xml").write_bytes((files("graph.server") / "pom.xml").read_bytes())
            options = [f"-Dneo4j.version={NEO4J_VERSION}", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
            command = [maven, "--batch-mode", "--quiet", "dependency:copy-dependencies", *options]
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                log = cache / "maven.log"
                log.write_text(done.stdout + done.stderr, encoding="utf-8")
                raise GraphError(f"Maven could not download Neo4j {NEO4J_VERSION}. Check the network; see {log}.")
            Path(scratch, "lib").rename(jars)
    return jars

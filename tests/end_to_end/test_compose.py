"""docker-compose.yml as Compose itself reads it. Nothing here needs a Docker engine, or builds or starts anything."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app
from ridegraph.jobs.schedule import scheduler

ROOT = Path(__file__).resolve().parents[2]
PASSWORDS = {"RIDEGRAPH_NEO4J_PASSWORD": "graph-password", "RIDEGRAPH_APP_PASSWORD": "a long app password"}


@pytest.fixture(scope="module")
def config():
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            usage = subprocess.run([*program, "config", "--help"], capture_output=True, text=True)
            if "--format" in usage.stdout and "--no-interpolate" in usage.stdout:
                break
    else:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Docker Compose 2 or later")

    def read(variables, *flags, env_file=ROOT / ".env.example"):
        command = [*program, "--file", ROOT / "docker-compose.yml", "--env-file", env_file, *flags]
        clean = {name: value for name, value in os.environ.items() if not name.startswith("COMPOSE_")}
        return subprocess.run(
            [*command, "config", "--format", "json"], env=clean | variables, capture_output=True, text=True
        )

    return read


@pytest.fixture(scope="module")
def services(config):
    done = config(PASSWORDS, "--profile", "gpu")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(config, missing):
    done = config({name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode
    assert missing in done.stderr


def test_only_loopback_is_published(services):
    ports = [(port["host_ip"], port["target"]) for service in services.values() for port in service.get("ports", ())]
    assert sorted(ports) == [("127.0.0.1", 7687), ("127.0.0.1", 8501)]


def test_the_services_share_one_workspace_and_a_healthy_neo4j(services):
    neo4j = services["neo4j"]
    assert neo4j["environment"]["NEO4J_AUTH"] == "neo4j/graph-password"
    assert neo4j["environment"]["NEO4J_dbms_usage__report_enabled"] == "false"
    assert [(volume["type"], volume["target"]) for volume in neo4j["volumes"]] == [("volume", "/data")]
    assert "cypher-shell" in neo4j["healthcheck"]["test"][1]
    (path,) = re.findall(r"^ENV RIDEGRAPH_WORKSPACE=(.+)", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    for service in (services[name] for name in ("app", "scheduler", "scheduler-gpu")):
        assert service["depends_on"]["neo4j"]["condition"] == "service_healthy"
        assert service["environment"]["RIDEGRAPH_NEO4J_PASSWORD"] == "graph-password"
        assert ("workspace", path) in [(volume["source"], volume["target"]) for volume in service["volumes"]]


def test_the_gpu_is_asked_for_only_in_its_profile(services):
    assert {name: service["profiles"] for name, service in services.items() if "profiles" in service} == {
        name: ["gpu"] for name, service in services.items() if "gpu" in json.dumps(service.get("deploy"))
    }
    assert services["scheduler-gpu"]["command"] == services["scheduler"]["command"]


def test_the_services_commands_are_accepted_with_and_without_the_examples_settings(
    config, services, tmp_path, monkeypatch
):
    everything = re.sub(r"(?m)^#(?=RIDEGRAPH_)", "", (ROOT / ".env.example").read_text())
    (tmp_path / "env").write_text(everything)
    assert set(re.findall(r"(?m)^\w+", everything)) == set(
        re.findall(r"\$\{(RIDEGRAPH_\w+)", (ROOT / "docker-compose.yml").read_text())
    )
    customised = json.loads(config(PASSWORDS, env_file=tmp_path / "env").stdout)["services"]
    started = []
    monkeypatch.setattr(
        scheduler, "run_until_signalled", lambda cron, attempt, *_, now: started.append((cron, attempt))
    )
    monkeypatch.setattr("ridegraph.cli.commands.serve.become_the_app", lambda _, *place, **__: started.append(place))
    for service in (services["app"], services["scheduler"], customised["scheduler"]):
        words = [word.replace("/data/inbox", str(tmp_path)) for word in service["command"]]
        variables = service["environment"] | {"RIDEGRAPH_WORKSPACE": str(tmp_path / "workspace")}
        result = CliRunner().invoke(app, words, env=variables)
        assert result.exit_code == 0, result.output
    place, (_, plain), (cron, attempt) = started
    assert place == ("0.0.0.0", services["app"]["ports"][0]["target"])
    assert not plain.on_failure
    assert (cron.expression, str(cron.zone), attempt.on_failure[:3]) == ("30 2 * * *", "America/Lima", "cat")
    assert (plain.webhook, attempt.webhook) == ("", "https://alerts.example/ridegraph")
    assert "cp1252" in attempt.command


@pytest.mark.parametrize("variable", ["RIDEGRAPH_ON_FAILURE", "RIDEGRAPH_WEBHOOK"])
def test_the_alarms_token_is_in_no_services_arguments(config, variable):
    services = json.loads(config(PASSWORDS | {variable: "s3cr3t"}, "--profile", "gpu").stdout)["services"]
    assert "s3cr3t" not in str([service.get("command") for service in services.values()])
    assert [name for name, service in services.items() if service["environment"].get(variable) == "s3cr3t"] == [
        "scheduler",
        "scheduler-gpu",
    ]


def test_the_image_gets_all_of_the_package_and_nothing_else():
    project, dockerfile = tomllib.loads((ROOT / "pyproject.toml").read_text()), (ROOT / "Dockerfile").read_text()
    packages = {name.rstrip("*") for name in project["tool"]["setuptools"]["packages"]["find"]["include"]}
    copied = {name for names in re.findall(r"(?m)^COPY (?!--from)(.+) \S+$", dockerfile) for name in names.split()}
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    assert copied == packages | {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    assert "*" in ignored
    assert copied == {line[1:] for line in ignored if line.startswith("!")}
    assert re.findall(r"(?m)^USER (.+)", dockerfile) == ["ridegraph"]

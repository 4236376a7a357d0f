"""The packaged program, outside the checkout. It borrows this environment's libraries rather than fetch them again."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.samples import QUICK, RIDES, write

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*arguments, cwd):
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree, less what git ignores, as a repository of its own."""
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs a git checkout")
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *arguments, cwd=copy)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(repository, tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=repository)
    package = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+{repository.as_uri()}"
    environment = tmp_path / "environment"
    venv.create(environment)
    python, program = environment / "bin" / "python", environment / "bin" / "ridegraph"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package, cwd=tmp_path)
    (site,) = environment.glob("lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(repository)

    assert run(python, "-c", "import graph; print(graph.__file__)", cwd=tmp_path).startswith(str(site))
    assert all(
        (site / file).exists()
        for file in ("graph/server/pom.xml", "app/web/main.py", "app/links.js", "app/style.css", "app/icon.svg")
    )
    if source == "git":  # the same files as the wheel, so the long demo runs once
        run(program, "load", write(tmp_path, RIDES), cwd=tmp_path)
        assert json.loads(run(program, "query", "--name", "busiest_spots", "--json", cwd=tmp_path))["rows"]
        return
    (tmp_path / "ridegraph-workspace").mkdir()
    write(tmp_path / "ridegraph-workspace", QUICK, "ridegraph.toml")
    result = json.loads(run(program, "demo", "--no-app", "--rides", 4000, "--json", cwd=tmp_path))
    assert result["simulated"]
    assert result["metrics"]["mse"] < result["metrics"]["mse_of_mean"]
    assert (
        len(json.loads(run(program, "query", "--name", "likely_unhappy_rides", "--json", cwd=tmp_path))["rows"]) == 20
    )

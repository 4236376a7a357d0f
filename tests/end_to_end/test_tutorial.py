"""The manual against the product: the tutorial's commands are run, and the code that papers.md names is looked up."""

import ast
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.samples import printed

ROOT = Path(__file__).parents[2]
FIGURE = r"\d+(?:\.\d+)?"


def tutorial_steps():
    """Yield each `ridegraph` command of the tutorial as its arguments, with the lines shown as its output."""
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(sh|text)\n(.*?)```", page, re.DOTALL)
    for (language, script), (next_language, output) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language != "sh" or not script.startswith("ridegraph "):
            continue
        *earlier, last = (shlex.split(command) for command in re.split(r"^ridegraph ", script, flags=re.MULTILINE)[1:])
        for arguments in earlier:
            yield arguments, []
        yield last, output.splitlines() if next_language == "text" else []


def wording(line):
    """Return a line without its figures and spacing, since a model's figures differ between machines."""
    return " ".join(re.sub(FIGURE, "N", line).split())


@pytest.mark.slow
def test_the_tutorial_runs_as_written_and_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *steps, (last, _) = tutorial_steps()
    assert last == ["app"]
    output = {}
    for arguments, shown in steps:
        name = arguments[0]
        output[name] = printed(*arguments)
        lines = output[name].splitlines()
        if name in ("simulate", "load", "status"):
            assert set(shown) <= set(lines), output[name]
        elif name == "calls":  # which reasons are given depends on the model
            assert wording(shown[0]) == wording(lines[0])
        elif name == "factors":  # and so does their order
            assert shown[0].split() == lines[0].split()
        else:
            assert set(map(wording, shown)) <= set(map(wording, lines)), output[name]
    assert list(output) == ["simulate", "load", "status", "train", "calls", "factors", "query", "cohort"]

    model, people_means, mean = map(float, re.findall(r"^  \S.* (\d\.\d+)$", output["train"], re.MULTILINE))
    assert model < people_means < mean
    assert "better than guessing" not in output["train"]
    assert float(re.search(rf"held ({FIGURE}) times", output["train"])[1]) > 2

    calls = output["calls"].splitlines()
    chances = [int(line.partition("%")[0]) for line in calls[::2]]
    assert len(chances) == 5
    assert chances == sorted(chances, reverse=True)
    assert "minutes for pickup" in output["calls"]

    factors = {line.split()[0]: line for line in output["factors"].splitlines()[1:]}
    assert set(list(factors)[:2]) == {"duration_minutes", "wait_minutes"}
    assert all("cannot be told from noise" in factors[name] for name in ("battery_level", "payment"))
    stars = {name: float(re.findall(FIGURE, line)[1]) for name, line in factors.items()}
    assert stars["driver's"] > 2 * max(stars["battery_level"], stars["payment"])
    assert "falls" in factors["wait_minutes"]

    stars = [float(line.split()[-1]) for line in output["query"].splitlines()[1:]]
    assert len(stars) == 5
    assert stars == sorted(stars)

    recipients = pd.read_csv("sorry.csv")
    assert list(recipients) == ["passenger_id", "coupon"]
    assert (recipients["passenger_id"].nunique(), set(recipients["coupon"])) == (160, {"apology"})
    assert re.search(r"Control arm +40,", output["cohort"])
    assert {path.name for path in tmp_path.iterdir()} == {"city", "ridegraph-workspace", "sorry.csv"}


def names_in(tree):
    """Return the names that a module or class defines: its classes, functions, variables and attributes."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
        if isinstance(node, ast.ClassDef):
            names.update(f"{node.name}.{member}" for part in node.body for member in names_in(part))
    return names


def test_every_file_and_name_in_the_table_of_equations_exists():
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    not_defined_there = {"HeteroData", "torch.nn.LSTM", "pattern_weight", "horizon", "pois", "patterns"}
    not_defined_there |= {"max", "mean", "last"}
    missing, checked = [], 0
    for line in page.splitlines():
        quoted = re.findall(r"`([\w./]+)`", line)
        paths = [word for word in quoted if "/" in word]
        missing += [path for path in paths if not (ROOT / path).is_file()]
        modules = [ROOT / path for path in paths if path.endswith(".py") and path not in missing]
        defined = set().union(*(names_in(ast.parse(module.read_text(encoding="utf-8"))) for module in modules))
        names = set(quoted) - set(paths) - not_defined_there
        missing += sorted(names - defined)
        checked += len(names)
    assert missing == []
    assert checked > 40

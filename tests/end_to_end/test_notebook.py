"""The example notebook runs in IPython, the shell behind Jupyter, and every cell shows a short table."""

import json
import tempfile
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

NOTEBOOK = Path(__file__).parents[2] / "examples" / "frame_to_cohort.ipynb"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    yield shell
    shell.cleanup()  # it takes the place of __main__
    InteractiveShell.clear_instance()


@pytest.mark.slow
def test_the_notebook_goes_from_a_frame_to_a_cohort(shell):
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            done = shell.run_cell("".join(cell["source"]))
            done.raise_error()
            shown, _ = shell.display_formatter.format(done.result)
            assert "<table" in shown["text/html"] and all(len(form) < 10_000 for form in shown.values())
    city, worst = shell.user_ns["city"], shell.user_ns["worst"]
    members = city.cohort("sorry").members
    assert len(members) > 30 and set(members["passenger_id"]) <= set(worst["passenger_id"])
    assert set(done.result["coupon"]) == {"SORRY10"}

"""Commands print users' text under any locale."""

import os
import subprocess
import sys

import pytest

from tests.samples import RIDES, write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("locale", "printed"),
    [
        ({"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, "Peña北".encode()),
        ({"PYTHONIOENCODING": "cp1252"}, rb"Pe%ca\u5317" % 0xF1),
    ],
)
def test_a_query_prints_accented_text(workspace, tmp_path, locale, printed):
    workspace.load(write(tmp_path, RIDES.replace("ann", "Peña北")))
    workspace.query("RETURN 1")  # builds the graph, whose progress would otherwise be printed
    query = ["query", "MATCH (p:Passenger) RETURN p.id", "--workspace", workspace.path]
    done = subprocess.run([sys.executable, "-m", "ridegraph", *query], env=os.environ | locale, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert printed in done.stdout

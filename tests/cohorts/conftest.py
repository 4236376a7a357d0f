import json

import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app


@pytest.fixture
def cli():
    """The command line, in this process. Returns its JSON with --json, else its text."""

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)))
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run

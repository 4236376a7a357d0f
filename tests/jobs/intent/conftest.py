import pytest

from tests.jobs.intent.record import without_graph


@pytest.fixture(scope="module", autouse=True)
def _no_graph():
    with without_graph():
        yield

import pytest

from tests.intent.record import without_graph


@pytest.fixture(scope="module", autouse=True)
def _no_graph():
    with without_graph():
        yield

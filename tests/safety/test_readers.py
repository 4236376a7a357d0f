"""What others see while a retrain runs, on the embedded store."""

import pytest

from ridegraph.jobs.network import query
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import all_pages, opened, words
from tests.safety.kills import running
from tests.safety.samples import RETRAIN, fill_inbox, later_rides

pytestmark = pytest.mark.xdist_group("neo4j")  # as in test_kills.py
COUNT = "MATCH (r:Ride) RETURN count(r), count(r.predicted_rating)"


def test_pages_and_queries_answer_throughout_a_retrain(small):
    fill_inbox(small.path)
    answers, left_open = {}, Snapshot(small.path)
    with running(small.path, RETRAIN) as process:
        for step in process.steps():
            if step.endswith("rename manifest.json"):
                answers[step] = small.query(COUNT).rows[0]
            if step == "1: rename manifest.json":
                assert "259 rides" in all_pages(small)[""]
                opened_midway = Snapshot(small.path)
    assert process.error is None
    assert list(answers.values()) == [[180, 180], [259, 180], [259, 259]]
    for snapshot in (left_open, opened_midway):  # they read their files only now
        assert "passengers" in words(opened("rides", snapshot))


def test_a_query_that_two_commits_overtake_is_asked_again(small, tmp_path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        small.load(later_rides(tmp_path))
        small.rebuild()
        return query.run_query(*arguments)

    monkeypatch.setattr(query, "run_query", overtaken)
    assert small.query(COUNT).rows == [[259, 259]]

"""Results stay short at a prompt and in a notebook, and their times are times."""

from dataclasses import is_dataclass

import pandas as pd
import pytest

import ridegraph
from ridegraph import Comparison, QueryResult, results
from ridegraph.display import Displayed
from tests.samples import RIDES, write


def test_every_result_has_the_short_forms():
    kinds = [kind for name, kind in vars(results).items() if is_dataclass(kind) and name in ridegraph.__all__]
    assert len(kinds) > 10 and all(kind.__repr__ is Displayed.__repr__ for kind in kinds)


def test_a_long_result_is_short_and_its_text_is_not_markup():
    text = "<script>" * 1000
    answer = QueryResult([text, "n"], [[{"id": text}, n] for n in range(100_000)], truncated=True)
    compared = Comparison([{"model": text, "mse": 0.123456789}] * 1000, text, {text: [text]}, False, [text] * 1000)
    for result in (answer, compared):
        assert len(repr(result)) < 4000 and len(result._repr_html_()) < 25_000
        assert "<script>" not in result._repr_html_()
    assert "The first 10 of 100,000 rows" in answer._repr_html_() and "than the limit" in answer._repr_html_()
    assert "<td>0.1235</td>" in compared._repr_html_() and "and 980 more" in compared._repr_html_()


@pytest.mark.slow
def test_a_querys_times_are_times_in_its_frame_and_text_stays_text(either_store, tmp_path):
    either_store.load(write(tmp_path, RIDES))
    answer = either_store.query(
        "MATCH (r:Ride) RETURN CASE r.id WHEN 'r1' THEN r.start_at END, date('2024-05-09'), '2024-05-09' ORDER BY r.id"
    )
    frame = answer.to_frame()
    assert frame.iloc[0].tolist() == [pd.Timestamp("2024-05-01 08:00"), pd.Timestamp("2024-05-09"), "2024-05-09"]
    assert frame.iloc[1, 0] is pd.NaT and answer.rows[0][0] == "2024-05-01T08:00:00"

"""Scoring a part at a time, and working out only what a change moves, give what a whole fresh prediction does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.factors.ride_factors import Factors
from ml.history.asof import positions
from ml.rating import boosted_trees
from ml.rating.explain.what_if import RATING, UNHAPPY, what_if
from ml.rating.fitting import examples
from ml.rating.scoring import score
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.workspace.folder import Folder


@pytest.fixture(scope="module")
def scorer(_trained):
    return RideScorer.open(Folder(_trained.path), lambda *_: None, None, "cpu")


def test_scores_and_factors_do_not_depend_on_the_size_of_the_parts(scorer, tmp_path, monkeypatch):
    monkeypatch.setattr("ml.history.data._RIDES_AT_ONCE", 700)
    model, past, whole = scorer.model, scorer.past, scorer.factors(scorer.past)
    scores = score(model, past, past, factors_to=str(tmp_path / "factors.parquet"))
    pd.testing.assert_frame_equal(scores, model.predict(whole))
    written = Factors.from_table(pd.read_parquet(tmp_path / "factors.parquet"), whole.pace).to_table()
    keys = ["ride_id", "passenger_id"]
    pd.testing.assert_frame_equal(*(table.set_index(keys).sort_index() for table in (written, whole.to_table())))


def test_examples_made_in_parts_are_those_made_at_once(scorer, monkeypatch):
    def outputs():
        made = examples(scorer.model, scorer.past, scorer.past)
        networks, trees = scorer.model.unblended_outputs(made.inputs)
        rows = np.hstack([made.targets, networks[0, made.rows], trees[0, made.rows]])
        return rows[np.lexsort(made.inputs.rows.table[made.rows].T)]

    whole = outputs()
    monkeypatch.setattr("ml.history.data._RIDES_AT_ONCE", 1)
    assert len(scorer.past.rated().even_parts()) > 30
    np.testing.assert_allclose(outputs(), whole, atol=1e-5)


@given(st.lists(st.sampled_from(["a", "b", "z", None]), max_size=3), st.lists(st.sampled_from(["a", "b", "c", None])))
def test_an_id_is_found_at_its_first_place_among_few_or_many(ids, among):
    for known in (among, among * 13):
        expected = [known.index(one) if one and one in known else -1 for one in ids]
        assert positions(pd.Series(ids, dtype="str"), pd.Series(known, dtype="str")).tolist() == expected


def test_a_sample_spans_the_rides_and_divides_none(scorer):
    rides, sample = scorer.past.rides, scorer.past.sample(300).rides
    assert sample["ride_id"].nunique() == 300 < len(sample)
    assert sample.equals(rides[rides["ride_id"].isin(sample["ride_id"])])
    assert np.diff([0, *sample.index, len(rides)]).max() < 20


@pytest.mark.parametrize(
    ("output", "without"), [(RATING, {}), (UNHAPPY, {"linear": None}), (RATING, {"networks": None, "trees": None})]
)
def test_a_change_moves_the_outputs_as_a_full_prediction_does(scorer, monkeypatch, output, without):
    monkeypatch.setattr("ml.rating.explain.what_if._ROWS_AT_ONCE", 70)
    model, random = replace(scorer.model, **without), np.random.default_rng(0)
    factors = scorer.factors(scorer.past.sample(100))
    drawn = {name: random.permutation(values.to_numpy()) for name, values in factors.values.items()}
    changes = [*({name: values} for name, values in drawn.items()), drawn]
    changes += [{("ride", "payment"): "cash", ("ride", "wait_minutes"): np.nan}]
    full = model.outputs(factors.varied([{}, *changes]))[..., output].reshape(-1, len(changes) + 1, len(factors.ids))
    full = (full.clip(1, 5) if output == RATING else full).swapaxes(0, 1)
    moved = what_if(model, factors, changes, output, lambda *_: None)
    assert (np.abs(moved).max(axis=(1, 2)) > 1e-3).sum() > 8
    np.testing.assert_allclose(moved, full[1:] - full[0], atol=1e-5)


def test_a_shape_of_tree_is_chosen_on_few_ratings_and_its_rounds_on_all(monkeypatch):
    random = np.random.default_rng(0)
    table = random.random((900, 3), np.float32)
    targets = np.column_stack([table[:, 0] + random.normal(0, 0.3, 900), random.random(900) < table[:, 1]])
    parts = [
        (boosted_trees.TreeRows(table[rows], np.zeros_like(table[rows, :2]), [False] * 3), targets[rows])
        for rows in (slice(700), slice(700, None))
    ]
    monkeypatch.setattr(boosted_trees, "_SHAPES", boosted_trees._SHAPES[:1])
    monkeypatch.setattr(boosted_trees, "_TUNING_ROWS", 200)
    for output, chosen in enumerate(boosted_trees.tune(*parts, 0, lambda *_: None)):
        assert chosen == boosted_trees._trial(*parts, output, chosen.shape, 0, residual=chosen.residual)[1]

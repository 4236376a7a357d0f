"""What the models learn from, and what they can tell apart."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from ml.history.clock import HOUR, epoch_seconds
from ml.intent import metrics
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Moments
from ml.intent.features.samples import Samples
from ml.intent.features.sequences import Sequences
from ml.intent.fitting import IntentFitOptions
from ml.intent.learners.networks import Lstm, for_scoring
from ml.intent.model_specs import CANDIDATES
from ml.intent.study import IntentStudy
from ridegraph import Workspace
from tests.jobs.intent.record import sources, without_graph
from tests.ml.intent.order_only import after_outings, load_order_only


def study_of(data, **settings):
    return IntentStudy(data, IntentFitOptions(IntentConfig(**settings), 0, torch.device("cpu")), lambda stage: None)


@pytest.fixture(scope="module")
def ordered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("order")
    workspace = Workspace(folder / "workspace")
    with without_graph():
        load_order_only(workspace, folder, passengers=200, days=40)
    data = sources(workspace).whole()
    return data, study_of(data, max_epochs=5, sequence_length=5, trees=40, tree_learning_rate=0.2)


@pytest.mark.slow
def test_the_hybrid_beats_counts_where_only_order_tells(ordered):
    _, study = ordered
    counts, hybrid = (after_outings(study, name) for name in ("gbdt", "embedding"))
    assert hybrid["auc_low"] > counts["auc_high"] + 0.1
    assert study.validation_auc(CANDIDATES["embedding"]) > study.validation_auc(CANDIDATES["gbdt"])


def test_labels_are_requests_within_the_horizon_and_the_parts_are_a_horizon_apart(ordered):
    data, study = ordered
    parts, requested = (study.split.training, study.split.validation, study.test), epoch_seconds(data.requests["at"])
    who = study.timeline.passengers.get_indexer(data.requests["passenger_id"])
    for part in parts:
        wait = requested - part.moments.now[:, None]
        assert (part.label == ((who == part.moments.who[:, None]) & (wait >= 0) & (wait < 36 * HOUR)).any(axis=1)).all()
    ends = [parts[1].moments.now.min(), parts[2].moments.now.min(), requested.max()]
    assert all(part.moments.now.max() + 36 * HOUR <= end for part, end in zip(parts, ends, strict=True))


def test_what_happens_in_the_test_period_changes_nothing_that_is_fitted(ordered):
    data, study = ordered
    late = epoch_seconds(data.requests["at"]) >= study.periods.test_from
    ids = data.requests["passenger_id"].mask(late, data.queries["passenger_id"].iloc[0])
    other = study_of(
        replace(data, requests=data.requests.assign(passenger_id=ids)), **vars(study.fitting.featuriser.config)
    )
    assert other.test.label.mean() < study.test.label.mean()
    assert other.fitting.featuriser.patterns == study.fitting.featuriser.patterns
    assert other.validation_auc(CANDIDATES["gbdt"]) == study.validation_auc(CANDIDATES["gbdt"])


def test_request_history_beats_recency_on_lima(real_data, workspace):
    with without_graph():
        workspace.load(real_data / "lima" / "requests.csv")
    served, _ = study_of(sources(workspace).whole(), model="gbdt", max_samples=20_000, tree_learning_rate=0.1).served()
    assert served["auc"] > served["auc_of_recency"] + 0.015
    assert served["mean_intent"] == pytest.approx(served["rate"], rel=0.15)
    assert served["filter"]["riders_lost"] < 0.02 < served["filter"]["work_saved"]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [("max", lambda h: h.max(dim=0).values), ("mean", lambda h: h.mean(dim=0)), ("last", lambda h: h[-1])],
)
def test_pooling_covers_the_real_steps_and_no_padding(pooling, pool):
    lstm = for_scoring(Lstm(5, IntentConfig(pooling=pooling, plain_sequence=True)))
    tokens = np.array([[1, 2, 3, 4], [3, 1, 0, 0], [0, 0, 0, 0]])
    encoded = lstm.encode(Sequences(tokens, np.zeros(tokens.shape)))
    states, _ = lstm.lstm(lstm.embedding(torch.tensor([3, 1])))
    assert encoded[1, :-1] == pytest.approx(pool(states).detach().numpy(), abs=1e-6)
    assert not encoded[2, :-1].any()


def test_auc_and_lift_take_tied_scores_evenly():
    label = np.isin(np.arange(100), [0, 1, 2, 3, 10, 11, 50, 99])
    intent = pd.cut(np.arange(100), [-1, 1, 9, 99], labels=[0.9, 0.3, 0.05]).astype(float)
    found = metrics.measure(Samples(Moments(np.arange(100), np.zeros(100)), label, label, np.ones(100)), intent)
    assert found["auc"] == pytest.approx(roc_auc_score(label, intent))
    rates = [found[f"lift_{top}"] * label.mean() for top in (1, 5, 10)]
    assert rates == pytest.approx([1, (2 + 3 * 2 / 8) / 5, 4 / 10])

"""A stretch of ratings that were joined to the wrong rides is set aside until it is corrected or trusted."""

import shutil
from datetime import date
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from ml.rating import fitting
from ridegraph import InputError, Workspace
from ridegraph.ingest.fields.times.periods import Period, parse_period
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data
from tests.samples import QUICK, printed, quick_workspace, random_rides, save, snapshot

NONSENSE = slice(1000, 2199)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The right rides, the workspace after the night that met the nonsense, its report, and what it learned from."""
    folder, random, right = tmp_path_factory.mktemp("suspect"), np.random.default_rng(0), random_rides(2400)
    habit = random.uniform(1.5, 5, 60)[right["passenger_id"].str[1:].astype(int)]
    right["rating"] = (habit + random.normal(0, 0.5, len(right))).round().clip(1, 5)
    wrong = right.copy()
    wrong.loc[NONSENSE, "rating"] = random.permutation(right.loc[NONSENSE, "rating"])
    settings = f"{QUICK}[train]\nmodel = 'linear'\n[retrain]\nintent = false\ntolerance = 0.2\n"
    workspace = quick_workspace(folder / "workspace", settings)
    workspace.load(save(folder, wrong[:1000]))
    workspace.train()
    workspace.load(save(folder, wrong[1000:], "later.csv"))
    with patch.object(fitting, "examples", wraps=fitting.examples) as examples:
        night = workspace.retrain()
    learned = pd.concat(part.rides for call in examples.call_args_list for part in call.args[1:])
    return right, workspace, night, set(learned.dropna(subset="rating")["ride_id"])


@pytest.fixture
def copy(story, tmp_path):
    return Workspace(shutil.copytree(story[1].path, tmp_path / "copy"))


def usable_ratings(workspace):
    folder = Folder(workspace.path)
    return ride_data(Record(folder, folder.manifest())).rides["rating"].count()


@pytest.mark.slow
def test_nonsense_reaches_neither_training_nor_history(story):
    right, workspace, night, learned = story
    assert learned == set(right["ride_id"]) - set(right.loc[NONSENSE, "ride_id"])
    assert (night.rating["outcome"], night.rating["labels"]) == ("promote", 200)
    assert any("1,200 ratings of rides from 2024-01-07 to 2024-01-16" in line for line in night.attention)
    last = workspace.predict(include_rated=True).iloc[-1]
    sound = right.drop(right.loc[NONSENSE].index)[:-1]
    assert last["prior_ratings"] <= (sound["passenger_id"] == last["passenger_id"]).sum()


@pytest.mark.slow
def test_it_stays_out_of_later_trainings_though_it_is_loaded_again(story, copy, tmp_path):
    shutil.copy(story[1].path.parent / "later.csv", tmp_path)
    copy.load(tmp_path / "later.csv")
    result = copy.train()
    assert "--trust-ratings 2024-01-07..2024-01-16" in result.warnings[-1]
    assert usable_ratings(copy) == 1200


def test_a_correction_brings_back_its_days_whole(story, copy, graphless, tmp_path):
    right = story[0]
    first_days = right[right["start_at"] < "2024-01-10"]
    copy.load(save(tmp_path, first_days[["ride_id", "rating"]]))
    assert usable_ratings(copy) == len(first_days) + 200


@pytest.mark.slow
def test_trusted_ratings_count_again_and_are_not_set_aside_twice(copy):
    copy.rollback()
    printed("retrain", "--trust-ratings", "2024-01", "--workspace", copy.path)
    assert usable_ratings(copy) == 2400
    assert not any("set aside" in line for line in copy.retrain_reports()[-1].attention)


def test_trusting_the_wrong_period_names_the_right_one(copy):
    before = snapshot(copy.path)
    with pytest.raises(InputError, match=r"No rating .* 2024-02-01 to 2024-02-29 .* 2024-01-07\.\.2024-01-16"):
        copy.retrain(trust_ratings="2024-02")
    assert snapshot(copy.path) == before


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2024-02", (2024, 2, 1), (2024, 2, 29)),
        ("2025-w01", (2024, 12, 30), (2025, 1, 5)),
        ("2025-04-01", (2025, 4, 1), (2025, 4, 1)),
        (" 2025-04-01 .. 2025-04-15", (2025, 4, 1), (2025, 4, 15)),
    ],
)
def test_a_period_is_read(text, first, last):
    assert parse_period(text, "--period") == Period(date(*first), date(*last))


@pytest.mark.parametrize("text", ["", "April", "2025-13", "2025-W54", "01/04/2025", "2025-04-15..2025-04-01"])
def test_what_is_no_period_is_refused(text):
    with pytest.raises(InputError, match="--period"):
        parse_period(text, "--period")

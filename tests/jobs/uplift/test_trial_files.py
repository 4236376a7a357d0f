"""`uplift train` and `uplift score` on trial files."""

import numpy as np
import pandas as pd
import pytest

from ridegraph import InputError, InputWarning
from tests.samples import save, snapshot

OPTIONS = {"arm": "group", "control": "none sent", "outcome": "bought"}


@pytest.fixture(scope="module")
def people():
    random, size = np.random.default_rng(0), 2000
    rows = pd.DataFrame({"passenger_id": [f"p{i}" for i in range(size)], "age": random.integers(18, 70, size)})
    rows = rows.assign(town=random.choice(["Ávila", "=Bari"], size), group=random.choice(["none sent", "mail"], size))
    bought = random.random(size) < 0.1 + 0.5 * ((rows["group"] == "mail") & (rows["town"] == "Ávila"))
    return rows.assign(bought=np.where(bought, "yes", "no"), paid=bought * 9.5, email=rows["passenger_id"] + "@x.org")


@pytest.mark.slow
def test_a_file_teaches_a_model_that_scores_another_in_its_order(people, workspace, tmp_path, cli):
    where, file = ["--workspace", workspace.path], tmp_path / "trial.csv"
    people.to_csv(file, index=False, encoding="cp1252", sep=";", decimal=",")
    flags = [word for name, value in OPTIONS.items() for word in (f"--{name}", value)]
    result = cli("uplift", "train", file, *flags, "--encoding", "cp1252", *where, "--json")
    assert 0 < result["gain_low"] < result["gain"] < result["gain_high"]
    assert list(result["left_out"]) == ["passenger_id", "email", "paid"]
    others = people[["town", "passenger_id", "age"]].sample(50, random_state=0)
    cli("uplift", "score", save(tmp_path, others), "--out", tmp_path / "scores.csv", *where)
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["passenger_id"].tolist() == others["passenger_id"].tolist()
    assert (scores["uplift"] > 0.25).tolist() == (others["town"] == "Ávila").tolist()
    assert workspace.runs().query("serving")[["run", "predicts"]].values.tolist() == [[result["run"], "uplift"]]
    assert "It tells them apart, mostly by town" in cli("uplift", "train", save(tmp_path, people), *flags, *where)
    with pytest.raises(InputError, match="lacks 'age'"):
        workspace.score_uplift(save(tmp_path, others.drop(columns="age")))
    with pytest.raises(InputError, match="row 2, column 'age': 'old' is not a number"):
        workspace.score_uplift(save(tmp_path, others.assign(age="old")))


def test_a_model_that_cannot_tell_says_so_wherever_it_is_used(people, workspace, tmp_path):
    file = save(tmp_path, people.head(600))
    result = workspace.train_uplift(file, ignore="town", **OPTIONS)
    assert not result.tells_apart
    assert "cannot tell" in result.warnings[-1]
    with pytest.warns(InputWarning, match="cannot tell"):
        workspace.score_uplift(file)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(group=rows["group"].mask(rows["age"] > 60, "sms")), {}, "Give --treatment one of"),
        (lambda rows: rows, {"treatment": "none sent"}, "Give --treatment one of 'mail'"),
        (lambda rows: rows, {"ignore": "height"}, "no column named 'height'"),
        (lambda rows: rows.head(15), {}, "cannot tell"),
        (lambda rows: rows.assign(bought="no"), {}, "Everyone in the trial has the outcome 0"),
        (lambda rows: rows[["group", "bought"]], {}, "Add attributes"),
        (lambda rows: rows, {"outcome": None}, "Say which column"),
    ],
)
def test_a_bad_trial_is_refused_and_leaves_nothing(people, workspace, tmp_path, change, options, message):
    file = save(tmp_path, change(people.head(300)))
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        workspace.train_uplift(file, **OPTIONS | options)
    assert snapshot(tmp_path) == before


def test_hillstroms_later_columns_are_left_out_and_the_womens_mail_has_a_gain(real_data, workspace):
    arms = {"arm": "segment", "control": "No E-Mail", "treatment": "Womens E-Mail"}
    result = workspace.train_uplift(real_data / "hillstrom.csv", outcome="visit", **arms)
    assert list(result.left_out) == ["conversion", "spend"]
    assert min(result.gain_low, result.gain_over_intent_low) > 0

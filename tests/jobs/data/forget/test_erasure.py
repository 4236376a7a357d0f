"""Nothing of a forgotten person, and no erased contact column, stays in any file; and every run still predicts."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from graph.spots.grid import SpotGrid
from ml.factors.ride_factors import Factors
from ml.rating.model import RatingModel
from ridegraph import Workspace
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.receipts import Receipt
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record, stage
from tests.jobs.data.forget.search import holding
from tests.samples import QUICK, printed, quick_workspace, random_rides, save, snapshot, stored, write
from tests.workspace.stored.make import STORED

WHO, CLUB, SEARCH, HOBBY = "pax-4471-zed", "Zoë's gold club", "clinic on Quince Lane", "falconry"
INCOME, HEIGHT, FARE, LAT, LON = 51234.56789, 271.828183, 77.654321, 45.0612345, 10.0654321
THEIRS = (WHO, CLUB, SEARCH, HOBBY, INCOME, HEIGHT, FARE, LAT, LON)
INTENT = "[intent]\nhorizon = 24\ntrees = 10\n"


def names(files):
    return {re.sub(r"-\d.*(?=\.)", "", Path(file).name) for file in files}


def commuter_city(folder):
    """One rider in eight is WHO, who has a middling income, is the tallest, and always starts from their own door."""
    random, rides = np.random.default_rng(0), random_rides(900, passengers=150)
    rides["start_at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(900) * 97, unit="min")
    rides["end_at"] = rides["start_at"] + pd.Timedelta(minutes=12)
    rides["fare"] = random.uniform(5, 30, 900).round(2)
    rides.loc[::8, ["passenger_id", "fare", "start_lat", "start_lon"]] = [WHO, FARE, LAT, LON]
    people = pd.DataFrame({"passenger_id": rides["passenger_id"].unique(), "as_of": "2023-01-01"})
    people = people.assign(
        income=random.integers(20_000, 80_000, len(people)).astype(float),
        height=random.integers(150, 160, len(people)).astype(float),
        club=random.choice(["none", "basic"], len(people)),
    )
    people.loc[0, ["income", "height", "club"]] = [INCOME, HEIGHT, CLUB]
    people = pd.concat([people, people[:1].assign(as_of="2023-02-01"), people[:1].assign(as_of="2023-03-01")])
    income = rides["passenger_id"].map(people.groupby("passenger_id")["income"].first())
    rides["rating"] = (3 + (income > INCOME) + random.normal(0, 1, 900)).round().clip(1, 5)
    queries = rides[["passenger_id"]].assign(at=rides["start_at"] - pd.Timedelta(hours=1), category="shop", text="")
    queries.loc[::8, "category"] = HOBBY
    queries.loc[::16, ["category", "text"]] = ["", SEARCH]

    workspace = quick_workspace(folder / "workspace", QUICK + INTENT)
    for table, rows in (("passengers", people), ("queries", queries), ("rides", rides)):
        workspace.load(save(folder, rows), table=table)
    workspace.train()
    workspace.train_intent(model="gbdt")


@pytest.fixture(scope="module")
def _city(built_once):
    return built_once(commuter_city) / "workspace"


@pytest.fixture
def commuters(_city, tmp_path):
    return Workspace(shutil.copytree(_city, tmp_path / "commuters"))


def test_no_value_of_a_forgotten_person_stays_in_any_file(commuters, tmp_path):
    late = stored(commuters).query("passenger_id == @WHO")[:2].assign(fare=["ask Zoë Quince", "9"])
    commuters.load(save(tmp_path, late.dropna(axis=1), f"refund-{WHO}.csv"), allow_rejects=True)
    cypher = f"MATCH (p:Passenger) WHERE p.id = '{WHO}' OR p.f_income > {INCOME} RETURN p.id AS passenger_id"
    commuters.create_cohort(f"like-{WHO}", cypher=cypher)
    for area in ("jobs/upload", "comparisons"):
        (commuters.path / area).mkdir(parents=True)
    write(commuters.path / "jobs" / "upload", f"passenger_id\n{WHO}\n")
    write(commuters.path / "comparisons", json.dumps({"warnings": [f"The commonest: {SEARCH!r}"]}), "intent.json")
    assert {"model.json", "trees.txt", "member.txt", "factor-curves.parquet"} <= names(holding(commuters, HEIGHT))
    assert "model.json" in names(holding(commuters, INCOME))
    assert "grid.parquet" in names(holding(commuters, LAT))
    assert "run.json" in names(holding(commuters, SEARCH))
    assert "members.json" in names(holding(commuters, CLUB))
    assert "loads.parquet" in names(holding(commuters, "Zoë Quince"))
    intent = commuters.score_intent().set_index("passenger_id")["intent"]
    ratings = commuters.predict(include_rated=True).set_index("ride_id")["predicted_rating"]

    commuters.forget(WHO)
    assert {item: files for item in (*THEIRS, "Zoë Quince") if (files := holding(commuters, item))} == {}
    assert set(commuters.doctor()["status"]) == {"ok"}
    after = commuters.score_intent().set_index("passenger_id")["intent"]
    pd.testing.assert_series_equal(after.sort_index(), intent.drop(WHO).sort_index())
    assert commuters.predict(include_rated=True).set_index("ride_id")["predicted_rating"].corr(ratings) > 0.95
    assert len(commuters.factors()) and len(commuters.cohorts()) == 1


def test_the_model_treats_everyone_elses_values_as_it_did(commuters):
    run = commuters.path / "runs" / commuters.status().run
    grid, rows = SpotGrid.load(run / "grid.parquet"), pd.read_parquet(run / "ride-factors.parquet")

    def outputs():
        model = RatingModel.load(run, grid, torch.device("cpu"))
        others = rows[rows["passenger_id"] != WHO].reset_index(drop=True)
        inputs = model.inputs(Factors.from_table(others, model.featuriser.priors.pace))
        return inputs.rows.start, model.trees.outputs(inputs.rows), inputs.tensors.passenger_codes.numpy()

    before = outputs()
    commuters.forget(WHO)
    for old, new in zip(before, outputs(), strict=True):
        np.testing.assert_allclose(new, old, atol=1e-5)


def test_stored_contact_columns_are_found_and_the_remedy_erases_them(commuters, tmp_path):
    drivers = pd.DataFrame({"driver_id": [f"d{n}" for n in range(12)], "as_of": "2023-01-01"})
    drivers = drivers.assign(a=[f"Dana Quill {n}" for n in range(12)], b=98765431 + 1000 * np.arange(12), age=40)
    drivers.loc[0, "as_of"] = "soon"
    asked = save(tmp_path, drivers.rename(columns={"a": "full_name", "b": "mobile"}).assign(email="kept@example.org"))
    commuters.load(asked, table="drivers", factors=["full_name", "mobile", "email"], allow_rejects=True)
    commuters.train()
    commuters.query("RETURN 1")  # builds the graph
    with begin_transaction(Folder(commuters.path), "as an earlier release stored them: unasked") as change:
        rules = change.manifest.rules
        columns = rules.columns("drivers").model_copy(update={"factors": ["email"]})
        change.update(rules=rules.with_columns("drivers", columns))
        change.commit()
    contacts = ("Dana Quill", *drivers["b"])
    assert {"model.json", "trees.txt", "graph.lbug", "ride-factors.parquet"} <= names(holding(commuters, *contacts))
    (found,) = commuters.doctor().query("status != 'ok'").itertuples()
    assert "'full_name' in drivers, 'mobile' in drivers." in found.finding
    remedy = [*re.findall("`ridegraph (.*)`", found.remedy), "--workspace", commuters.path]

    files = snapshot(commuters.path)
    assert "drivers.mobile" in printed(*remedy, "--dry-run")
    assert snapshot(commuters.path) == files
    assert json.loads(printed(*remedy, "--json"))["removed"] == {"drivers.full_name": 11, "drivers.mobile": 11}
    assert holding(commuters, *contacts) == []
    assert list(stored(commuters, "drivers").filter(like="f_")) == ["f_age", "f_email"]
    assert set(commuters.doctor()["status"]) == {"ok"}
    assert commuters.predict(include_rated=True)["predicted_rating"].count() == 900
    assert "mobile" not in set(commuters.factors()["factor"])
    assert "No contact column" in printed(*remedy)


def test_any_table_of_the_record_is_searched(graphless, workspace, tmp_path):
    workspace.load(save(tmp_path, random_rides(9).replace({"passenger_id": {"p51": WHO}})))
    with begin_transaction(Folder(workspace.path), "a table of a later feature") as change:
        stage(change, "notes", pd.DataFrame({"passenger_id": [WHO, "p0"], "note": [SEARCH, "other"]}))
        change.commit()
    workspace.forget(WHO)
    assert holding(workspace, WHO, SEARCH) == []
    assert Record(Folder(workspace.path), Folder(workspace.path).manifest()).table("notes")["note"].tolist() == [
        "other"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("who", [WHO, "Zoë-4471"])
def test_receipts_and_the_log_of_loads_keep_no_id(graphless, workspace, tmp_path, who):
    rides, folder = random_rides(9).replace({"passenger_id": {"p53": who}}), Folder(workspace.path)
    workspace.load(save(tmp_path, rides))
    workspace.load(save(tmp_path, rides.assign(**{f"seen by {who}": 1}), f"{who}.csv"), ignore=[f"seen by {who}"])
    Receipt(folder, "undo").write({"report": {"files": [f"{who}.csv"]}})
    Receipt(folder, "rollback", "rating").write({"run": "another"})
    write(workspace.path, json.dumps({"result": who})[:-2], ".unreported-cut-short")

    def columns_with_the_id():
        log = read_log(Record(folder, folder.manifest())).select_dtypes("str")
        return {column for column in log if log[column].str.contains(r"4471[-_]zed|(?:ë|\\u00eb)[-_]4471").any()}

    assert columns_with_the_id() >= {"file", "path", "headers", "rules_after"}
    workspace.forget(who)
    assert columns_with_the_id() == set()
    assert [file.name for file in workspace.path.glob(".unreported-*")] == [".unreported-rollback"]
    assert workspace.undo().table == "rides"


@pytest.mark.slow
@pytest.mark.parametrize("stored_format", [2, 3])
def test_a_workspace_of_an_earlier_release_is_erased_too(tmp_path, stored_format):
    shutil.unpack_archive(STORED / f"format-{stored_format}.zip", tmp_path / "old")
    shutil.rmtree(tmp_path / "old" / "expected")  # what that release answered, kept for the tests of formats
    old = Workspace(tmp_path / "old")
    for entity in ("passenger", "driver"):
        who = stored(old)[f"{entity}_id"].value_counts().index[0]
        old.forget(who, entity=entity)
        assert holding(old, f'"{who}"', f"'{who}'", f",{who},", f"\n{who},") == []
    assert "broken" not in set(old.doctor()["status"])
    assert old.predict(include_rated=True)["predicted_rating"].notna().all()

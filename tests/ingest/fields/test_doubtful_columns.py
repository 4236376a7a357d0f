"""Columns that look like a missing field, and columns whose values no longer mean what they did."""

import re

import pytest

from ridegraph import InputError
from tests.samples import random_rides, read, save, stored

pytestmark = pytest.mark.usefixtures("graphless")


@pytest.mark.slow
def test_fields_that_were_not_found_are_named_beside_the_columns_that_look_like_them(tmp_path):
    renamed = {"end_at": "left_cab", "end_lat": "y2", "end_lon": "x2", "status": "how", "driver_id": "runner_id"}
    rides = random_rides(20).assign(status=["completed", "cancelled"] * 10, surge=1.5, payment_status="paid")
    file = save(tmp_path, rides.rename(columns=renamed))
    warnings = " ".join(read(file).accounts[0].warnings)
    assert dict(re.findall(r"no column was found for (\w+), but '(\w+)' looks", warnings)) == renamed
    assert read(file, mapping=dict(re.findall(r"--map (\w+)=(\w+)", warnings))).accounts[0].warnings == []
    assert "no column was found" not in " ".join(read(file, factors=list(renamed.values())).accounts[0].warnings)


def test_several_doubts_about_columns_come_in_one_message(tmp_path):
    rides = random_rides(3).rename(columns={"rating": "driver_score"}).assign(Fare=1, FARE=2)
    with pytest.raises(InputError, match=r"--map fare=fare_2.*--map rating=driver_score"):
        read(save(tmp_path, rides))


@pytest.mark.parametrize("columns", [{"fare": ["$5", "€6"]}, {"fare": [5, 6], "currency": ["usd", "EUR"]}])
def test_fares_in_several_currencies_are_refused(tmp_path, columns):
    file = save(tmp_path, random_rides(2).assign(**columns))
    with pytest.raises(InputError, match=r"row 3.*mixes the currencies.*--ignore fare"):
        read(file)
    assert read(file, ignore=["fare"]).table["fare"].isna().all()


def test_one_currency_may_have_several_signs_and_a_stray_amount_is_left_out(tmp_path):
    intake = read(save(tmp_path, random_rides(40).assign(fare=["$5", "5 USD", "US$5"] * 13 + ["€6"])))
    assert intake.table["fare"].fillna(0).tolist() == [5] * 39 + [0]
    (warning,) = intake.accounts[0].warnings
    assert "'€6' in row 41, is in another currency" in warning


@pytest.mark.slow
def test_stored_numbers_become_labels_only_on_the_users_word(workspace, tmp_path):
    rides = random_rides(4).assign(surge=["1.5", "2", "high", "low"])
    workspace.load(save(tmp_path, rides[:2], "earlier.csv"))
    with pytest.raises(InputError, match=r"row 2, column 'surge': 'high' is not a number.*--factor surge"):
        workspace.load(save(tmp_path, rides[2:]))
    workspace.load(save(tmp_path, rides[2:]), factors=["surge"])
    assert stored(workspace)["f_surge"].tolist() == ["1.5", "2", "high", "low"]


@pytest.mark.slow
def test_stars_are_not_read_on_a_remembered_scale_of_ten(workspace, tmp_path):
    rides = random_rides(40).assign(rating=[10, 6] * 10 + [5, 3] * 10)
    workspace.load(save(tmp_path, rides[:20], "earlier.csv"), rating_scale="1-10")
    with pytest.raises(InputError, match=r"no rating in 'rating' is above 5.*--rating-scale 1-5 or 1-10"):
        workspace.load(save(tmp_path, rides[20:]))
    assert workspace.load(save(tmp_path, rides[20:]), rating_scale="1-10", dry_run=True).added == 20
    workspace.load(save(tmp_path, rides[20:]), rating_scale="1-5")
    assert stored(workspace)["rating"].tolist()[20:] == [5, 3] * 10

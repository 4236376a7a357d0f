import pandas as pd
import pytest

from ridegraph import InputError, simulate_city, simulate_coupons
from ridegraph.ingest.schema.tables import TABLES
from tests.samples import snapshot, write


@pytest.fixture(scope="module")
def rides(tmp_path_factory):
    files = simulate_city(tmp_path_factory.mktemp("city"), rides=40_000, seed=3)
    return pd.read_csv(files["rides"], parse_dates=["requested_at", "start_at"]).query("status == 'completed'")


@pytest.mark.slow
def test_the_city_has_the_shape_of_a_real_fleet(rides):
    assert rides["ride_id"].nunique() == 40_000
    assert 0.1 < rides.groupby("ride_id")["rating"].count().gt(0).mean() < 0.2
    assert 0.8 < (rides["rating"].dropna() == 5).mean() < 0.92
    assert 0.05 < rides["ride_id"].duplicated().mean() < 0.1
    activity = rides["passenger_id"].value_counts()
    assert activity.head(len(activity) // 10).sum() > 0.4 * len(rides)
    by_hour = rides["start_at"].dt.hour.value_counts()
    assert set(by_hour.index[:2]) == {8, 18}
    assert by_hour[8] > 2 * by_hour.mean()


def test_the_documented_effects_are_there_and_the_noise_is_not(rides):
    causes = rides[["surge", "battery_level"]].assign(
        wait=(rides["start_at"] - rides["requested_at"]).dt.total_seconds()
    )
    correlation = causes.corrwith(rides["rating"])
    assert max(correlation["wait"], correlation["surge"]) < -0.05
    assert abs(correlation["battery_level"]) < 0.03


def test_the_seed_decides_the_files(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        simulate_city(tmp_path / name, rides=50, seed=seed)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    assert snapshot(tmp_path / "a")["rides.csv"] != snapshot(tmp_path / "c")["rides.csv"]


@pytest.mark.slow
def test_every_table_loads_whole_and_without_flags(city, workspace):
    assert city.keys() == TABLES.keys()
    for table, path in city.items():
        report = workspace.load(path, table=table)
        assert (report.added, report.warnings) == (len(pd.read_csv(path)), [])
    assert workspace.status().rides == 2000


@pytest.mark.slow
def test_a_preset_keeps_the_papers_proportions_at_any_size(tmp_path, workspace, graphless):
    files = simulate_city(tmp_path / "day", preset="day", rides=1178)
    for table in ("rides", "drivers", "passengers"):
        assert workspace.load(files[table], table=table).rejected == 0
        held = workspace.status()
        assert (held.rides, held.drivers, held.passengers) == (1178, 79, 711)
    assert [pd.read_csv(files[table]).shape[1] - 2 for table in ("drivers", "passengers")] == [52, 51]
    assert pd.read_csv(files["rides"])["requested_at"].str.startswith("2025-03-03").mean() > 0.99
    with pytest.raises(InputError, match="day, week"):
        simulate_city(tmp_path / "month", preset="month")


def test_a_users_own_file_is_not_overwritten(tmp_path):
    mine = write(tmp_path, "mine")
    with pytest.raises(InputError, match="was not simulated"):
        simulate_city(tmp_path, rides=50)
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_a_coupon_changes_just_the_rides_that_the_truth_says(tmp_path, cli):
    files, at = simulate_city(tmp_path / "city", rides=4000), "2025-03-12"
    before = pd.read_csv(files["rides"])
    sent = before["passenger_id"].drop_duplicates().iloc[::2]
    sent.to_csv(tmp_path / "sent.csv", index=False)
    said = cli("simulate", tmp_path / "city", "--coupons", tmp_path / "sent.csv", "--at", at, "--hours", 48, "--json")
    after, truth = (
        pd.read_csv(files["rides"]),
        pd.read_csv(tmp_path / "city" / "responses.csv", index_col="passenger_id"),
    )

    def rides(rows):
        counted = (rows["status"] == "completed") & rows["requested_at"].between(at, "2025-03-14")
        return rows.loc[counted, "passenger_id"].value_counts().reindex(truth.index, fill_value=0)

    assert (rides(after) - rides(before)).tolist() == (truth["extra_rides"] * truth["sent"]).tolist()
    assert said["extra_rides"] == rides(after).sum() - rides(before).sum()
    assert set(said["responses"]) == {"persuadable", "sure", "lost", "put_off"}
    assert (
        after[after["requested_at"] < at]
        .reset_index(drop=True)
        .equals(before[before["requested_at"] < at].reset_index(drop=True))
    )
    for who, when, message in [
        ([], at, "works until"),
        (["x"], "2025-03-14", "not passengers"),
        ([], "2030", "run from"),
    ]:
        with pytest.raises(InputError, match=message):
            simulate_coupons(tmp_path / "city", who, at=when)
    simulate_city(tmp_path / "city", rides=4000)
    assert pd.read_csv(files["rides"]).equals(before)
    assert not (tmp_path / "city" / "responses.csv").exists()

"""The named queries about people, against the same question put to pandas."""

import pandas as pd

from tests.samples import quick_workspace, stored

SCORES = ["predicted_rating", "unhappy_probability"]


def answers_from_pandas(workspace, days):
    """Yield each query's name, its parameters and the rows that it should give, in order."""
    rides = stored(workspace).merge(workspace.predict(include_rated=True)).astype(dict.fromkeys(SCORES, float))
    rides = rides.rename(columns=lambda name: name.removesuffix("_id"))
    rides["start_at"] = rides.groupby("ride")["start_at"].transform("min").dt.tz_localize(None)
    rides["day"] = rides["start_at"].dt.normalize()
    recent_from = rides["day"].max() - pd.Timedelta(days=days - 1)
    is_recent, driver = rides["day"] >= recent_from, rides["driver"].mode()[0]
    people = rides.groupby("passenger", as_index=False).agg(
        rides=("ride", "size"), last_ride=("start_at", "max"), days_ridden=("day", "nunique")
    )
    last_drove = rides.groupby("driver")["start_at"].max().rename("last_ride")

    def ranked(table, by, *ties):
        return table.sort_values([by, *ties], ascending=[False] + [True] * len(ties))

    left = rides[~is_recent & (rides["rating"] <= 4)].rename(columns={"start_at": "last_ride"}).merge(people)
    left = ranked(left, "rides", "passenger")[["passenger", "driver", "rating", "last_ride", "rides"]]
    yield "left_after_a_bad_ride", {"days": days, "stars": 4}, left

    lapsed = people[(people["rides"] >= 3) & (people["last_ride"] < recent_from)]
    yield "lapsed_regulars", {"since": recent_from, "min_rides": 3}, ranked(lapsed, "rides", "passenger")

    before = rides[~is_recent & (rides["day"] >= recent_from - pd.Timedelta(days=days))]
    counts = {
        "rides_before": before["passenger"].value_counts(),
        "recent_rides": rides[is_recent]["passenger"].value_counts(),
    }
    slowing = pd.DataFrame(counts).query("rides_before >= 5 and 2 * recent_rides <= rides_before").reset_index()
    slowing = slowing.merge(people[["passenger", "last_ride"]]).eval("fall = rides_before - recent_rides")
    yield "slowing_regulars", {"days": days}, ranked(slowing, "fall", "passenger").drop(columns="fall")

    rated = rides.dropna(subset="rating").groupby("driver")
    means = rated.agg(ratings=("rating", "size"), mean_rating=("rating", "mean"), raters=("passenger", "nunique"))
    means = means.join(last_drove).query("ratings >= 10").reset_index().sort_values(["mean_rating", "driver"])
    yield "lowest_rated_drivers", {}, means.head(20)

    others = rides[rides["passenger"].isin(rides["passenger"][rides["driver"] == driver]) & (rides["driver"] != driver)]
    shared = others.groupby("driver").agg(shared_passengers=("passenger", "nunique")).join(last_drove)
    shared = shared[shared["last_ride"] >= recent_from].reset_index(names="other_driver")
    yield (
        "stand_in_drivers",
        {"driver": driver, "days": days},
        ranked(shared, "shared_passengers", "other_driver").head(20),
    )

    pairs = rides.groupby(["passenger", "driver"]).size().rename("rides").reset_index()
    pairs["share_of_passengers_rides"] = pairs["rides"] / pairs.groupby("passenger")["rides"].transform("sum")
    yield "regular_pairs", {}, ranked(pairs, "rides", "passenger", "driver").head(50)

    latest = ranked(rides, "start_at", "ride", "passenger")
    latest = latest[["ride", "passenger", "driver", "start_at", "rating", "predicted_rating"]]
    yield "driver_rides", {"driver": driver, "top": 9999}, latest[latest["driver"] == driver]
    passenger = rides["passenger"].mode()[0]
    yield (
        "passenger_rides",
        {"passenger": passenger},
        latest[latest["passenger"] == passenger].drop(columns="passenger"),
    )

    unhappy = ranked(rides[rides["rating"].isna()], "unhappy_probability", "ride", "passenger").head(20)
    yield "likely_unhappy_rides", {}, unhappy[["ride", "passenger", "driver", "unhappy_probability", "start_at"]]

    members = workspace.cohort("some").members.rename(columns={"passenger_id": "passenger"})[["passenger", "arm"]]
    members = members.merge(people[["passenger", "rides"]], how="left").fillna({"rides": 0})
    yield "cohort_members", {"cohort": "some"}, members.sort_values("passenger")


def check_on_both_stores(workspace, neo4j, days):
    workspace.create_cohort("some", random=True, size=30)
    expected = list(answers_from_pandas(workspace, days))
    for store in ("embedded", "neo4j"):
        if store == "neo4j":
            workspace.rebuild(neo4j=neo4j.uri)
        for name, parameters, rows in expected:
            found = workspace.query(name=name, parameters=parameters).to_frame()[list(rows)]
            assert len(rows), name
            pd.testing.assert_frame_equal(
                found.astype(rows.dtypes), rows.reset_index(drop=True), obj=f"{name}, {store}"
            )


def test_on_a_simulated_city_with_shared_rides(trained, neo4j):
    check_on_both_stores(trained, neo4j, days=4)


def test_on_lima(real_data, neo4j, tmp_path):
    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(real_data / "lima" / "rides.csv", mapping={"rating": "driver_score"})
    workspace.train(model="bias")
    check_on_both_stores(workspace, neo4j, days=30)

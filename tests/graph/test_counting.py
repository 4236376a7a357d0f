"""The network and its patterns are counted by row numbers. These hold them to plain joins by id."""

import numpy as np
import pandas as pd
import pytest

from graph.network import RunOutputs, build_network
from ridegraph import Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import network_input


@pytest.fixture(scope="module")
def loaded(city, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("counted"))
    for table in ("stops", "rides"):
        workspace.load(city[table], table=table)
    folder = Folder(workspace.path)
    record = Record(folder, folder.manifest())
    return workspace, network_input(record), record.grid


def literal_stops(flows, grid):
    ends = [
        flows.rides[["ride_id", f"{end}_at", f"{end}_lat", f"{end}_lon"]].set_axis(flows.waypoints.columns, axis=1)
        for end in ("start", "end")
    ]
    stops = pd.concat([ends[0], flows.waypoints, ends[1]]).sort_values(["ride_id", "at"], kind="stable")
    minute = (stops["at"] - stops["at"].dt.normalize()).dt.total_seconds() / 60
    spot = grid.spots["id"].to_numpy()[grid.locate(stops["lat"], stops["lon"], minute)]
    return stops.assign(spot=spot, position=stops.groupby("ride_id").cumcount())


def literal_together(seats, source, target):
    rides = seats.groupby([source, target])["ride_id"].nunique()
    return rides.rename("rides").to_frame().assign(weight=rides / rides.groupby(source).transform("sum")).reset_index()


def rows(frame):
    return sorted(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None), key=str)


@pytest.mark.slow
def test_the_network_is_what_joins_by_id_give(loaded):
    _, flows, grid = loaded
    scores = flows.rides[["ride_id", "passenger_id"]].sample(frac=0.9, random_state=0)
    scores = scores.assign(predicted_rating=np.arange(len(scores)), unhappy_probability=0.5)
    network = build_network(flows, grid, RunOutputs(scores))
    found = {link[:2]: rows(network.keyed(link, table).to_pandas()) for link, table in network.relationships.items()}

    stops, seats = literal_stops(flows, grid), flows.rides.merge(scores, how="left")
    said = ["rating", "predicted_rating", "unhappy_probability"]
    assert found["Driver", "DROVE"] == rows(seats[["driver_id", "ride_id"]].drop_duplicates())
    assert found["Passenger", "TOOK"] == rows(seats[["passenger_id", "ride_id", *said]])
    assert found["Ride", "STOPPED_AT"] == rows(stops[["ride_id", "spot", "position"]])
    assert found["Passenger", "RODE_WITH"] == rows(literal_together(seats, "passenger_id", "driver_id"))
    for label in ("Driver", "Passenger"):
        assert found[label, "VISITED"] == rows(literal_together(seats.merge(stops), f"{label.lower()}_id", "spot"))
    how = {"start_at": "min", "end_at": "max", "f_payment": "min"} | dict.fromkeys([*said, "f_fare"], "mean")
    rides = network.nodes["Ride"].to_pandas()[["id", *how]]
    assert rows(rides) == rows(seats.groupby("ride_id").agg(how).reset_index())


@pytest.mark.slow
def test_pattern_edges_are_what_joins_by_id_give(loaded):
    workspace, flows, grid = loaded
    cut = flows.rides["start_at"].median()
    data = workspace.hetero_data(before=cut)
    early = flows.rides[flows.rides.groupby("ride_id")["start_at"].transform("min") < cut]
    seats = early.merge(literal_stops(flows, grid)).rename(columns={"driver_id": "driver", "passenger_id": "passenger"})
    counted = [edge_type for edge_type in data.edge_types if edge_type[0] != edge_type[2] and edge_type[1] != "request"]
    assert len(counted) == 8
    for edge_type in counted:
        source, _, target = edge_type
        wanted, ends = literal_together(seats, source, target), data[edge_type].edge_index.numpy()
        assert list(data[source].id[ends[0]]) == list(wanted[source])
        assert list(data[target].id[ends[1]]) == list(wanted[target])
        assert np.allclose(data[edge_type].edge_weight, wanted["weight"])


def test_before_any_ride_there_are_only_spots(loaded):
    workspace, _, grid = loaded
    data = workspace.hetero_data(before="2000-01-01")
    assert [data[entity].num_nodes for entity in ("driver", "passenger", "spot")] == [0, 0, len(grid)]
    assert {pattern for _, pattern, _ in data.edge_types} == {"spatial", "temporal"}


def test_requests_that_were_no_rides_are_edges_up_to_the_cut(loaded):
    workspace, flows, grid = loaded
    cut = flows.rides["start_at"].median()
    data, asked = workspace.hetero_data(before=cut), flows.pickups[flows.pickups["at"] < cut]
    spots = grid.spots["id"].to_numpy()[grid.locate(asked["lat"], asked["lon"], asked["minute"])]
    wanted = asked.assign(spot=spots).groupby("passenger_id")["spot"].value_counts(normalize=True).sort_index()
    edges = data["passenger", "request", "spot"]
    source, target = edges.edge_index.numpy()
    assert 0 < len(asked) < len(flows.pickups)
    assert list(zip(data["passenger"].id[source], data["spot"].id[target], strict=True)) == list(wanted.index)
    assert np.allclose(edges.edge_weight, wanted)

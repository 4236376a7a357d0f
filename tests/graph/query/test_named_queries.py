from datetime import datetime

from ridegraph.jobs.network.query import named_queries
from tests.samples import assert_same_graph, quick_workspace, random_rides, save


def test_every_named_query_finds_something_and_changing_store_loses_nothing(neo4j, tmp_path):
    rides = random_rides(300)
    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(save(tmp_path, rides.assign(driver_id=rides["driver_id"].mask(rides.index % 9 == 0))))
    workspace.train(model="bias")
    workspace.create_cohort("7", random=True, size=10)
    values = {"driver": "d1", "passenger": "p1", "spot": "g1-0000001", "cohort": 7, "since": datetime(2024, 1, 3)}
    values |= {"days": 1, "min_rides": 2}

    def answers():
        return {
            name: workspace.query(name=name, parameters={key: values[key] for key in values.keys() & query.defaults})
            for name, query in named_queries().items()
        }

    embedded, graph = answers(), workspace.hetero_data()
    assert len(embedded) >= 10
    assert [name for name, result in embedded.items() if not result.rows] == []
    workspace.rebuild(neo4j=neo4j.uri)
    assert workspace.status().store == "neo4j"
    assert answers() == embedded
    assert_same_graph(workspace.hetero_data(), graph)
    workspace.rebuild(embedded=True)
    assert workspace.status().store == "embedded"
    assert_same_graph(workspace.hetero_data(), graph)

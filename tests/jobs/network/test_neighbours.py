"""Nearest neighbours from the run's vectors, and through Neo4j's index."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from ml.embeddings.neighbours import similarity_to_seeds, unit_vectors
from ridegraph import InputError
from tests.samples import quick_workspace, random_rides, save, write

NEAREST = """
MATCH (n:{label} {{id: $id}})
CALL db.index.vector.queryNodes('ridegraph_{entity}_embedding', 200, n.embedding) YIELD node, score
WHERE node <> n RETURN node.id, 2 * score - 1 AS similarity ORDER BY similarity DESC
"""


def vectors(**points):
    return pd.DataFrame(list(points.values()), index=pd.Index(points, name="id")).add_prefix("e").reset_index()


@pytest.mark.parametrize("entity", ["driver", "passenger", "spot"])
def test_neighbours_are_the_highest_cosines(_trained, entity):
    embeddings = _trained.embeddings(entity).set_index("id")
    cosines = pd.Series(cosine_similarity(embeddings[:1], embeddings[1:])[0], embeddings.index[1:])
    found = _trained.neighbours(entity, embeddings.index[0], top=5)
    assert list(found) == ["id", "similarity"]
    assert np.allclose(found["similarity"], cosines.nlargest(5), atol=1e-5)
    assert np.allclose(found["similarity"], cosines[found["id"]], atol=1e-5)


def test_an_unknown_id_or_a_node_with_no_edges_has_no_neighbours(trained, tmp_path):
    first, (second, *rest) = "never rode", trained.embeddings("passenger")["id"]
    trained.load(write(tmp_path, f"passenger_id,age\n{first},30\n", "passengers.csv"), table="passengers")
    assert not trained.embeddings("passenger").set_index("id").loc[first].any()
    assert trained.query("MATCH (p:Passenger) WHERE p.embedding IS NULL RETURN p.id").rows == [[first]]
    assert set(trained.neighbours("passenger", second, top=10_000)["id"]) == set(rest)
    for who, top, message in (
        (first, 1, "has no ride or request"),
        ("nobody", 1, "no passenger 'nobody'"),
        (second, 0, "--top"),
    ):
        with pytest.raises(InputError, match=message):
            trained.neighbours("passenger", who, top=top)


def test_seeds_of_two_kinds_find_both_and_not_what_lies_between():
    seeds = {f"{kind}{i}": point for kind, point in (("east", (1, 0)), ("north", (0, 1))) for i in range(5)}
    unit = unit_vectors(vectors(**seeds, between=(1, 1), eastern=(9, 1), northern=(1, 5)))
    assert list(similarity_to_seeds(unit, pd.Index(seeds)).index) == ["eastern", "northern", "between"]
    assert similarity_to_seeds(unit, unit.index).empty


def test_the_vector_index_agrees_through_a_change_of_size_and_a_zero_vector(neo4j, tmp_path):
    def check(entity, who):
        indexed = workspace.query(NEAREST.format(label=entity.title(), entity=entity), parameters={"id": who}).rows
        exact = workspace.neighbours(entity, who, top=200)
        assert dict(indexed) == pytest.approx(dict(exact.to_numpy()), abs=1e-4)

    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(save(tmp_path, random_rides(40, passengers=10)))
    workspace.train(embeddings_only=True)
    workspace.rebuild(neo4j=neo4j.uri)
    check("driver", "d1")

    run = workspace.train(embeddings_only=True, serve=False).run
    file = workspace.path / "runs" / run / "embeddings-passenger.parquet"
    file.with_name("cell-vectors.parquet").unlink()  # as in a run of format 3, which cannot embed anyone anew
    shorter = pd.read_parquet(file).iloc[:, :9]
    shorter.loc[shorter["id"] == "p2", shorter.columns[1:]] = 0
    shorter.to_parquet(file)
    workspace.promote(run)
    check("passenger", "p1")
    sizes = neo4j.run("SHOW VECTOR INDEXES YIELD name, options RETURN options.indexConfig['vector.dimensions']")
    assert sorted(sizes) == [[8], [16], [16]]

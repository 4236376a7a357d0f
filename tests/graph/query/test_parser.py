"""The parser reads ordinary Cypher, and preparing a query changes nothing that needs no change."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graph import cypher_files
from graph.errors import BadRequestError
from graph.query.guard import check_query
from graph.query.parser import parse
from graph.query.preparation import prepare
from graph.query.tokens import tokenize
from tests.graph.query.test_guard import READS

QUERIES = [
    *READS,
    *(cypher_files.read(f"explore/{name}") for name in cypher_files.names("explore")),
    "MATCH p = shortestPath((a:Driver|Passenger)-[:RODE_WITH*..4]-(b:!Ride)) RETURN [n IN nodes(p) | n.id], length(p)",
    "MATCH (a:Spot) ((x)-[:NEXT_TO]->(y) WHERE x.lat < y.lat){1,2} (b WHERE b.lon > 0)-[:NEXT_TO]->+() RETURN b",
    "MATCH (p:Passenger) RETURN [(p)-[t:TOOK]->(r) WHERE t.rating > 3 | r.id][..2], COUNT { (p)-->() } AS n",
    "MATCH (r:Ride) WHERE NOT (r)<--(:Driver) AND r:Ride AND r.id =~ 'r.*' RETURN -(1 + 2) ^ 2 % 3, r.id IS :: STRING",
    "WITH [1, 2] AS xs RETURN reduce(s = 0, x IN xs | s + x), all(x IN xs WHERE x <> 0), [x IN xs], [1 IN xs], []",
    "MATCH (r:Ride) RETURN CASE r.rating WHEN 1, 2 THEN 'low' WHEN > 4 THEN 'high' END, count(DISTINCT r)",
    "MATCH (r:Ride) RETURN CAST(r.start_at AS DATE), list_filter([1], x -> x > 0), [1, 2][1:2], {`a b`: 1}",
    "MATCH (d) CALL db.index.vector.queryNodes('i', 6, d.embedding) YIELD node AS n, score WHERE n <> d RETURN n.id",
    "MATCH (d) OPTIONAL CALL (d) { MATCH (d)-->(r) RETURN r } RETURN COLLECT { UNWIND [1] AS x RETURN x } AS xs",
]
WORDS = [[token.text for token in tokenize(check_query(query).text) if token.kind != "gap"] for query in QUERIES]


def prepared(query, on_neo4j):
    checked = check_query(query)
    return prepare(checked.text, dict.fromkeys(checked.parameters), on_neo4j=on_neo4j, to_local=lambda time: time)


@pytest.mark.parametrize("query", QUERIES)
def test_an_ordinary_query_is_read_and_goes_to_neo4j_as_it_is(query):
    text = check_query(query).text
    assert parse(text) is not None
    assert prepared(query, on_neo4j=True).text.strip() == text.strip()


@pytest.mark.slow
@settings(max_examples=500)
@given(st.sampled_from(WORDS), st.sampled_from(WORDS), st.data())
def test_a_garbled_query_is_refused_or_left_to_the_engine_with_its_own_words(words, others, data):
    cut, taken = (data.draw(st.integers(0, len(each))) for each in (words, others))
    dropped, added = data.draw(st.integers(0, 3)), data.draw(st.integers(0, 3))
    query = " ".join([*words[:cut], *others[taken : taken + added], *words[cut + dropped :]])
    for on_neo4j in (True, False):
        with suppress(BadRequestError):
            first = "UNWIND" if not on_neo4j and query.startswith("CALL db . labels (") else query.split()[0]
            assert prepared(query, on_neo4j).text.split()[0] in (query.split()[0], first)

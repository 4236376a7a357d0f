import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph import cypher_files
from graph.errors import BadRequestError
from graph.query.guard import check_query

READS = [
    "MATCH (n) RETURN count(n);",
    "match (p:Passenger {id: $id})-[t:TOOK]->(r) where r.rating is not null return r.id order by r.id desc limit 3",
    "MATCH (n) WHERE n.id = 'CREATE (x); LOAD CSV' RETURN n.set, n.`delete` AS `load`",
    "RETURN {set: 1, copy: 2.5e3} AS m // DELETE n",
    "MATCH (a)-[:NEXT_TO*1..2]->(b) WITH * WHERE a.lat > -1.5 RETURN DISTINCT b.id SKIP 1",
    "MATCH (d:Driver) WHERE NOT EXISTS { MATCH (d)-[:DROVE]->() } RETURN d",
    "UNWIND [x IN range(1, 3) WHERE x > 1 | x * 2] AS y RETURN CASE WHEN y > 4 THEN 'a' ELSE 'b' END AS start",
    "MATCH (r:Ride) CALL (r) { RETURN r.id AS id } RETURN id UNION ALL RETURN 'it\\'s' AS id",
    "CALL db.labels() YIELD label RETURN label",
    "CALL show_tables() RETURN *",
    "MATCH (r:Ride) RETURN duration.between(r.start_at, r.end_at), r.id STARTS WITH 'r'",
    "MATCH (n:Driver) OPTIONAL MATCH (n)-->(r) RETURN n {.id, .*}, count(*) * 2",
    "WITH 1 AS next, 2 AS score, 3 AS filter, 4 AS group RETURN next, score, filter, group ORDER BY next DESC",
    # Cypher 25
    "CYPHER 25 MATCH (r:Ride) LET hours = r.minutes / 60, x = 1 FILTER hours > x RETURN r NEXT RETURN count(r)",
    "FOR x IN [1, 2] RETURN ALL x, coll.sort([2, 1]) GROUP BY x",
    "WHEN true THEN MATCH (r:Ride) RETURN r.id AS id ELSE { RETURN 'a' AS id UNION RETURN 'b' AS id }",
    "MATCH REPEATABLE ELEMENTS (a)-[:TOOK]->()<-[:TOOK]-(b) MATCH p = ACYCLIC (a)-[:RODE_WITH]-+(b) RETURN p",
    "MATCH (d:Driver) SEARCH d IN (VECTOR INDEX ridegraph_driver_embedding FOR $v LIMIT 5) SCORE AS s RETURN d, s",
]
REFUSED = [
    "",
    "CREATE (:Driver {id: 'x'})",
    "MATCH (n) SET n.id = 1",
    "MATCH (n) WITH * DETACH DELETE n",
    "MATCH (n:Driver) rEmOvE n.id",
    "MATCH (n) FOREACH (x IN [1] | MERGE (:A))",
    "MATCH (n) INSERT (:A)",
    "RETURN 1; RETURN 2",
    "MATCH (n) CALL { CREATE (:A) } RETURN 1",
    "CALL { RETURN 1 AS x } IN TRANSACTIONS RETURN x",
    "LOAD CSV FROM 'file:///rides.csv' AS row RETURN row",
    "WITH 1 AS x LOAD FROM 'rides.csv' RETURN *",
    "WITH 1 AS match LOAD FROM 'rides.csv' RETURN *",
    "UNWIND [1] AS x WITH x LIMIT 1LOAD FROM 'rides.csv' RETURN *",
    "UNWIND [1] AS x WITH x WHERE x < 2. LOAD FROM 'rides.csv' RETURN *",
    "COPY (MATCH (n) RETURN n.id) TO 'out.csv'",
    "EXPORT DATABASE 'out'",
    "INSTALL json",
    "ATTACH 'other.lbug' AS other (dbtype lbug)",
    "USE system MATCH (n) RETURN n",
    "SHOW USERS",
    "PROFILE MATCH (n) RETURN n",
    "MATCH (n) NEWCLAUSE n",
    "CYPHER 25 CREATE (:A)",
    "CYPHER runtime=slotted RETURN 1",
    "RETURN 1 AS x NEXT CREATE (:A)",
    "WHEN true THEN CREATE (:A)",
    "WITH 1 AS next NEWCLAUSE n",
    "LET x = 1 CALL db.createLabel('x')",
    "CALL threads=1",
    "CALL read_csv_serial('rides.csv') RETURN *",
    "CALL `read_parquet`('rides.parquet') RETURN *",
    "CALL db.createLabel('x')",
    "CALL db . /* gap */ createLabel('x')",
    "CALL dbms.listConfig",
    "RETURN plugin.read.file('rides.csv')",
    "RETURN `plugin.read`.`file`('rides.csv')",
    "RETURN 'a\\u0027 CREATE (:A) //'",
    "RETURN 1 AS `a\\u0060`",
    "RETURN 'unclosed",
    "RETURN 1 /* unclosed",
    "RETURN 1 // comment\rCREATE (:A)",
]


@pytest.mark.parametrize("query", READS + [cypher_files.read(f"explore/{n}") for n in cypher_files.names("explore")])
def test_reading_queries_pass_unchanged_but_for_comments(query):
    checked = check_query(query)
    assert checked.text.split()[0] in query
    assert "//" not in checked.text


@pytest.mark.parametrize("query", REFUSED)
def test_anything_else_is_refused(query):
    with pytest.raises(BadRequestError):
        check_query(query)


def test_a_refusal_says_where_and_why():
    with pytest.raises(BadRequestError, match=r"line 2, column 3: queries are read-only, and DELETE"):
        check_query("MATCH (n)\n  DELETE n")


def test_the_engine_never_sees_a_comment():
    assert check_query("RETURN /* **/ $a /* ' */ // b").text.split() == ["RETURN", "$a"]


@given(st.text(alphabet=st.sampled_from("'\"`/*;\\ \n$(){}") | st.characters(exclude_characters="\0")))
def test_text_in_a_string_is_never_read_as_cypher(text):
    literal = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    assert check_query(f"RETURN {literal}").text == f"RETURN {literal}"
    with pytest.raises(BadRequestError):
        check_query(f"WITH {literal} AS x CREATE (:A)")

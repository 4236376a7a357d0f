"""The queries that someone who knows Neo4j types first give one answer on both stores, or say how to write them."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from graph.errors import BadRequestError
from graph.query.guard import check_query
from graph.query.preparation import prepare
from ridegraph import InputError
from tests.graph.query.test_reading import each_store  # noqa: F401
from tests.samples import RIDES, quick_workspace, write

# r1 is Wednesday 1 May 08:00 to 08:20, rated 5. r2, which ann and bob shared, is the next day's 08:00 to 08:30, and
# has a mean of 3. dan drove both. eve drove ann on r3, on Friday 23:55 to 00:05, unrated. cy never got a ride.
FIRST_QUERIES = {
    "labels": (
        "MATCH (n) WHERE n:Driver OR 'Ride' IN labels(n) RETURN labels(n), labels(n)[0], count(*) ORDER BY count(*)",
        [[["Driver"], "Driver", 2], [["Ride"], "Ride", 3]],
    ),
    "types": (
        "MATCH (:Passenger {id: 'bob'})-[r]->(:Ride|Driver) RETURN type(r), count(r) ORDER BY type(r)",
        [["RODE_WITH", 1], ["TOOK", 1]],
    ),
    "db.labels": (
        "CALL db.labels() YIELD label WHERE label STARTS WITH 'Ri' RETURN label ORDER BY label",
        [["Ride"], ["RideGraph"]],
    ),
    "db.relationshipTypes": (
        "CALL db.relationshipTypes() YIELD relationshipType AS t WHERE t ENDS WITH 'ED' RETURN t ORDER BY t",
        [["REQUESTED"], ["VISITED"]],
    ),
    "rides per day": (
        "MATCH (r:Ride) RETURN date(r.start_at), count(*) ORDER BY date(r.start_at)",
        [["2024-05-01", 1], ["2024-05-02", 1], ["2024-05-03", 1]],
    ),
    "per hour": ("MATCH (r:Ride) RETURN r.start_at.hour AS hour, count(*) ORDER BY hour", [[8, 2], [23, 1]]),
    "per weekday": (
        "MATCH ()-[q:REQUESTED]->() RETURN q.at.dayOfWeek AS day, date(q.at).month, q.at.week ORDER BY day",
        [[6, 5, 18], [7, 5, 18]],
    ),
    "per month and week": (
        "MATCH (r:Ride) RETURN date.truncate('month', r.start_at), date.truncate('week', r.start_at), count(*)",
        [["2024-05-01", "2024-04-29", 3]],
    ),
    "a date range": (
        "MATCH (r:Ride) WHERE date('2024-05-02') <= r.start_at < date({year: 2024, month: 5, day: 3}) RETURN r.id",
        [["r2"]],
    ),
    "the last week": (
        "MATCH (r:Ride) RETURN count(CASE WHEN r.start_at > datetime() - duration('P7D') THEN 1 END) AS week, "
        "count(CASE WHEN date(r.start_at) > date() - duration({years: 99}) THEN 1 END) AS century",
        [[0, 3]],
    ),
    "the data's last days": (
        "MATCH (r:Ride) WITH max(r.start_at) AS end MATCH (r:Ride) "
        "WHERE r.start_at > end - duration({days: 1, hours: 16}) RETURN count(r)",
        [[2]],
    ),
    "durations": (
        "MATCH (r:Ride) RETURN duration.between(r.start_at, r.end_at).minutes, r.end_at - r.start_at ORDER BY r.id",
        [[20, 1200], [30, 1800], [10, 600]],
    ),
    "days between": (
        "MATCH (r:Ride) WITH min(r.start_at) AS a, max(r.start_at) AS b "
        "RETURN duration.inDays(a, b).days, duration.inSeconds(a, b).hours, duration.between(a, b).hours",
        [[2, 63, 15]],
    ),
    "a share": (
        "MATCH (r:Ride) RETURN round(toFloat(count(r.rating)) / count(*), 2), count(r.rating) / count(*)",
        [[0.67, 0]],
    ),
    "whole numbers": (
        "MATCH (r:Ride) RETURN toInteger(r.minutes / 8), round(r.minutes / 8), toInteger('7.9') ORDER BY r.id",
        [[2, 3, 7], [3, 4, 7], [1, 1, 7]],
    ),
    "spread": (
        "MATCH (r:Ride) RETURN stDev(r.minutes), percentileCont(r.minutes, 0.5), avg(r.rating)",
        [[10, 20, 4]],
    ),
    "sums of nothing": (
        "MATCH (p:Passenger) OPTIONAL MATCH (p)-[t:TOOK]->() RETURN p.id, type(t), sum(t.rating) ORDER BY p.id",
        [["ann", "TOOK", 9], ["bob", "TOOK", 2], ["cy", None, 0]],
    ),
    "a CASE of whole numbers and fractions": (
        "MATCH (r:Ride) RETURN CASE WHEN r.rating IS NULL THEN 0 ELSE r.rating / 2 END ORDER BY r.id",
        [[2.5], [1.5], [0]],
    ),
    "ranking in a WITH": (
        "MATCH (d:Driver)-[:DROVE]->(r) WITH d, count(r) AS rides ORDER BY rides RETURN d.id, rides",
        [["eve", 1], ["dan", 2]],
    ),
    "everyone's latest rides": (
        "MATCH (p:Passenger)-[:TOOK]->(r) WITH p, r ORDER BY r.start_at DESC WITH p, collect(r.id) AS ids "
        "RETURN p.id, ids[0], ids[1], ids[..2], ids[1..], last(ids) ORDER BY p.id",
        [["ann", "r3", "r2", ["r3", "r2"], ["r2", "r1"], "r1"], ["bob", "r2", None, ["r2"], [], "r2"]],
    ),
    "degrees": (
        "MATCH (d:Driver) RETURN d.id, COUNT { (d)-[:DROVE]->() } AS rides ORDER BY rides",
        [["eve", 1], ["dan", 2]],
    ),
    "who never rode": (
        "MATCH (p:Passenger) WHERE NOT EXISTS { (p)-[:TOOK]->() } AND exists((p)-[:REQUESTED]->()) RETURN p.id",
        [["cy"]],
    ),
    "who shares a driver": (
        "MATCH (:Passenger {id: 'ann'})-[:RODE_WITH]->(d)<-[:RODE_WITH]-(other) RETURN other.id, d.id",
        [["bob", "dan"]],
    ),
    "the shortest path": (
        "MATCH p = shortestPath((start:Passenger {id: 'bob'})-[:RODE_WITH*]-(end:Driver {id: 'eve'})) "
        "RETURN length(p), [n IN nodes(p) | n.id], [r IN relationships(p) | type(r)][0]",
        [[3, ["bob", "dan", "ann", "eve"], "RODE_WITH"]],
    ),
    "all shortest paths": (
        "MATCH (a:Passenger {id: 'ann'}), (b:Passenger {id: 'bob'}) "
        "MATCH p = allShortestPaths((a)-[:TOOK|RODE_WITH*..4]-(b)) RETURN nodes(p)[1].id AS via ORDER BY via",
        [["dan"], ["r2"]],
    ),
    "text": (
        "MATCH (r:Ride) RETURN r.id + ': ' + r.rating, substring(toString(r.start_at), 5, 8), split('a,,b', ',')[2] "
        "ORDER BY r.id",
        [["r1: 5.0", "05-01T08", "b"], ["r2: 3.0", "05-02T08", "b"], [None, "05-03T23", "b"]],
    ),
    "maps and lists": (
        "MATCH (r:Ride {id: 'r1'}) RETURN r {.id, stars: r.rating} AS ride, [x IN range(1, 3) WHERE x > 1 | x * 2]",
        [[{"id": "r1", "stars": 5}, [4, 6]]],
    ),
    "a misspelt keyword": ("MATCH (r:Ride) RETRUN r", "RETRUN is not a word of Cypher here. Did you mean RETURN?"),
    "a missing bracket": ("MATCH (r:Ride RETURN r", "at `RETURN r`, after `MATCH (r:Ride`|Invalid input 'RETURN'"),
    "a misspelt function": ("MATCH (r:Ride) RETURN cont(r)", "Did you mean count()?|Unknown function 'cont'"),
}
# What the embedded store cannot run, with a piece of the advice that its refusal gives.
REFUSED_WHEN_EMBEDDED = [
    ("CALL db.schema.visualization()", "RETURN DISTINCT labels(a), type(r), labels(b)"),
    ("MATCH (d:Driver) CALL (d) { MATCH (d)-->(r) RETURN count(r) AS n } RETURN n", "OPTIONAL MATCH"),
    ("MATCH (d:Driver) RETURN size((d)-[:DROVE]->())", "COUNT { (d)-[:DROVE]->() }"),
    ("MATCH (d:Driver) RETURN [(d)-[:DROVE]->(r) | r.id]", "OPTIONAL MATCH and collect()"),
    ("MATCH (n:Driver:Passenger) RETURN n", ":Driver|Passenger"),
    ("MATCH (r:Ride), (R:Driver) RETURN count(*)", "rename one"),
    ("MATCH (r:Ride WHERE r.rating > 3) RETURN r", "MATCH (r:Ride) WHERE r.rating > 3"),
    ("MATCH (a)-[:NEXT_TO]->{1,3}(b) RETURN b", "[:NEXT_TO*1..3]"),
    ("MATCH p = SHORTEST 1 (a)-[:RODE_WITH]-+(b) RETURN p", "shortestPath("),
    ("MATCH p = shortestPath((a)-[*]-(b)) WHERE length(p) > 2 RETURN p", "WITH length(p) AS steps"),
    ("MATCH p = (:Driver)-[*2]-() RETURN [n IN nodes(p) | n.lat + n.lon]", "UNWIND"),
    ("MATCH (r:Ride) WITH r ORDER BY r.id MATCH (r)--(p) RETURN collect(p.id)", "Add a LIMIT"),
    ("MATCH (r:Ride) RETURN duration.between(r.start_at, r.end_at).days", "duration.inDays(a, b).days"),
    ("MATCH (r:Ride) RETURN localtime(r.start_at)", "r.start_at.hour"),
    ("MATCH (r:Ride) RETURN keys(r)", "table_info"),
    ("MATCH (r:Ride) FILTER r.rating > 3 RETURN r", "WITH * WHERE"),
    ("RETURN [[0]]" + "[0]" * 40, "nested too deeply"),
]


@pytest.fixture(scope="module")
def loaded(each_store, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("first")
    workspace = quick_workspace(folder / "workspace")
    workspace.load(write(folder, RIDES), neo4j=each_store, timezone="America/Lima")
    return workspace


def prepared(cypher, on_neo4j, to_local=lambda time: time.replace(tzinfo=None)):
    return prepare(check_query(cypher).text, {}, on_neo4j=on_neo4j, to_local=to_local)


@pytest.mark.parametrize(("cypher", "answer"), FIRST_QUERIES.values(), ids=FIRST_QUERIES)
def test_a_first_query_has_one_answer(loaded, cypher, answer):
    if isinstance(answer, str):
        with pytest.raises(InputError, match="|".join(map(re.escape, answer.split("|")))):
            loaded.query(cypher)
        return
    result = loaded.query(cypher)
    assert result.rows == answer
    assert all(heading in cypher.rpartition("RETURN")[2] for heading in result.columns)


@pytest.mark.parametrize(("cypher", "advice"), REFUSED_WHEN_EMBEDDED)
def test_what_the_embedded_store_cannot_run_is_refused_with_another_spelling(cypher, advice):
    assert prepared(cypher, on_neo4j=True).text == cypher
    with pytest.raises(BadRequestError, match=re.escape(advice)):
        prepared(cypher, on_neo4j=False)


@pytest.mark.parametrize("on_neo4j", [True, False])
def test_the_present_is_the_citys(on_neo4j):
    def in_the_city(time):
        return time.replace(tzinfo=None) + timedelta(days=3)

    earliest = in_the_city(datetime.now(UTC))
    today, now = sorted(prepared("RETURN date(), localdatetime()", on_neo4j, in_the_city).parameters.values(), key=str)
    assert earliest <= now <= in_the_city(datetime.now(UTC))
    assert today == now.date()


def test_a_time_is_mended_in_the_clauses_of_cypher_25():
    cypher = "MATCH (r:Ride) LET at = r.start_at RETURN at AS t NEXT FILTER t >= '2024-05-02' RETURN count(*)"
    assert list(prepared(cypher, on_neo4j=True).parameters.values()) == [datetime(2024, 5, 2)]

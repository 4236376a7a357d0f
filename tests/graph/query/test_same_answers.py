"""A query gives the same rows on both stores, or a refusal that says how to write it. It never fails silently."""

import json
import re
from datetime import UTC, date, datetime

import numpy as np
import pytest

from ridegraph import InputError
from tests.graph.query.test_reading import each_store  # noqa: F401
from tests.samples import RIDES, printed, quick_workspace, write

# The rides start on 1 May at 08:00, 2 May at 08:00 and 3 May at 23:55, five hours behind UTC.
PARAMETERS = {
    "text": "2024-05-02",
    "day": date(2024, 5, 2),
    "zoned": datetime(2024, 5, 2, 13, tzinfo=UTC),
    "zoned_list": [datetime(2024, 5, 2, 13, tzinfo=UTC)],
    "texts": ["2024-05-02 08:00"],
    "window": {"at": "2024-05-02"},
    "numpy": np.datetime64("2024-05-02T08:00", "ns"),
}
ON_BOTH = {
    "r.start_at >= '2024-05-02'": "r2 r3",
    "'2024-05-02 08:00' < r.start_at": "r3",
    "r.start_at >= date('2024-05-02')": "r2 r3",
    "r.start_at >= datetime('2024-05-02T08:00')": "r2 r3",
    "r.start_at >= localdatetime('2024-05-02T08:00')": "r2 r3",
    "r.start_at = '2024-05-02T13:00:00Z'": "r2",
    "r.end_at <> datetime('2024-05-02T15:30+02:00')": "r1 r3",
    "r.start_at IN ['2024-05-01 08:00', '2024-05-02T08:00:00']": "r1 r2",
    "date(r.start_at) = '2024-05-02'": "r2",
    "date(r.start_at) = date('2024-05-03')": "r3",
    "date(r.start_at) IN ['2024-05-01', '2024-05-03']": "r1 r3",
    "date(r.start_at) = $day": "r2",
    "r.start_at STARTS WITH '2024-05-02 08'": "r2",
    "r.start_at < $text": "r1",
    "r.start_at < $day": "r1",
    "r.start_at < date($text)": "r1",
    "r.start_at = $zoned": "r2",
    "r.start_at IN $zoned_list": "r2",
    "r.start_at IN $texts": "r2",
    "r.start_at = $numpy": "r2",
    "coalesce(r.end_at, r.start_at) > '2024-05-04'": "r3",
    "CASE r.start_at WHEN '2024-05-02 08:00' THEN true ELSE false END": "r2",
    "r.rating = '5'": "r1",
    "log(r.rating) > 1.5": "r1",
    "'2024-05-02' <= r.start_at < date('2024-05-03')": "r2",
    "r.start_at >= date('2024-05-04') - duration('P2D')": "r2 r3",
    "r.start_at >= datetime('2024-05-02T14:00Z') - duration('PT1H')": "r2 r3",
    "date.truncate('month', r.start_at) = '2024-05-01'": "r1 r2 r3",
    "r.start_at.day = 2 AND r.start_at IS NOT NULL": "r2",
    "toString(r.start_at) >= '2024-05-02'": "r2 r3",
}
ON_NEO4J = {
    "r.start_at >= $window.at": "r2 r3",
    "r.start_at IN [day IN $texts | day]": "r2",
    "any(t IN [r.start_at, r.end_at] WHERE t > '2024-05-04')": "r3",
    "EXISTS { (r)<-[:TOOK]-() WHERE r['start_at'] < '2024-05-02' }": "r1",
    "EXISTS { (r)<-[:DROVE]-({id: 7}) }": "r3",
    # These were right as they stood.
    "datetime(r.start_at) >= datetime('2024-05-02')": "r2 r3",
    "r.start_at >= localdatetime('2024-W18-4') + duration({hours: 9})": "r3",
    "{at: r.id}.at = 'r1'": "r1",
}


@pytest.fixture(scope="module")
def loaded(each_store, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("times")
    workspace = quick_workspace(folder / "workspace")
    workspace.load(write(folder, RIDES.replace("eve", "7")), neo4j=each_store, timezone="America/Lima")
    return workspace


def rides_that_meet(workspace, conditions):
    """For each condition, the ids of the rides that meet it. One query tests them all."""
    rows = workspace.query(f"MATCH (r:Ride) RETURN r.id, {', '.join(conditions)} ORDER BY r.id", parameters=PARAMETERS)
    return {each: " ".join(row[0] for row in rows.rows if row[place]) for place, each in enumerate(conditions, 1)}


@pytest.mark.slow
def test_a_time_matches_however_it_is_spelled(loaded):
    expected = ON_BOTH | (ON_NEO4J if loaded.status().store == "neo4j" else {})
    assert rides_that_meet(loaded, expected) == expected


@pytest.mark.parametrize(
    ("cypher", "rows"),
    [
        ("MATCH (r:Ride {start_at: '2024-05-02 08:00:00'}) RETURN r.id", [["r2"]]),
        ("MATCH ()-[q:REQUESTED]->() WHERE q.at >= '2024-05-05' RETURN count(*)", [[1]]),
        ("MATCH (p)-[:TOOK]->(r) WITH p, max(r.start_at) AS last WHERE last < '2024-05-03' RETURN p.id", [["bob"]]),
        ("WITH '2024-05-03' AS since MATCH (r:Ride) WITH r.end_at AS t, since WHERE t > since RETURN count(*)", [[1]]),
    ],
)
def test_a_time_is_followed_through_patterns_and_aliases(loaded, cypher, rows):
    assert loaded.query(cypher).rows == rows


def test_a_rewritten_column_keeps_its_heading_and_its_order(loaded):
    late = "r.start_at >= '2024-05-02'"
    result = loaded.query(f"MATCH (r:Ride) RETURN {late}, count(*) AS rides ORDER BY {late}")
    assert (result.columns, result.rows) == ([late, "rides"], [[False, 1], [True, 2]])


@pytest.mark.slow
def test_named_queries_and_the_command_take_times_as_text(loaded):
    lapsed = loaded.query(name="lapsed_regulars", parameters={"since": "2024-05-03", "min_rides": 1})
    assert [row[0] for row in lapsed.rows] == ["bob"]
    cypher = "MATCH (r:Ride) WHERE date(r.start_at) = $day RETURN r.id"
    shown = printed("query", cypher, "--param", "day=2024-05-02", "--workspace", loaded.path, "--json")
    assert json.loads(shown)["rows"] == [["r2"]]


@pytest.mark.slow
def test_an_own_pattern_may_compare_a_time_with_text(loaded, request):
    (loaded.path / "patterns").mkdir()
    pattern = (
        "MATCH (p:Passenger)-[:TOOK]->(r:Ride)<-[:DROVE]-(d) WHERE r.start_at < $before AND r.start_at > '2024-05-03' "
        "RETURN 'passenger' AS source_type, p.id AS source, 'driver' AS target_type, d.id AS target, 1 AS weight"
    )
    request.addfinalizer(write(loaded.path / "patterns", pattern, "late.cypher").unlink)
    assert loaded.hetero_data()["passenger", "late", "driver"].edge_index.shape == (2, 1)


@pytest.mark.parametrize(
    "condition",
    [
        "r.start_at >= datetime({year: 2024, month: 5, day: 2})",
        "datetime(r.start_at) >= '2024-05-02'",
        "r.start_at >= '05/02/2024'",
        "r.start_at >= 2024",
        "localtime(r.start_at) >= '18:00'",
    ],
)
def test_what_cannot_be_mended_is_refused_with_a_spelling_that_works(loaded, condition):
    with pytest.raises(InputError) as refusal:
        loaded.query(f"MATCH (r:Ride) WHERE {condition} RETURN r.id")
    if loaded.status().store == "neo4j":  # Ladybug has its own errors for these
        advice = re.search(r"would match nothing: .* Write it like (.*)\.$", str(refusal.value))[1].split(", or ")
        answers = loaded.query(f"MATCH (r:Ride) RETURN {', '.join(advice)}").rows
        assert {type(answer) for row in answers for answer in row} == {bool}


@pytest.mark.slow
def test_durations_are_put_in_order_or_refused_with_a_spelling_that_works(loaded):
    longer = "duration.between(r.start_at, r.end_at) > duration('PT20M')"
    if loaded.status().store == "embedded":
        assert rides_that_meet(loaded, [longer]) == {longer: "r2"}
    else:
        with pytest.raises(InputError, match=r"Write it like r\.minutes > 30, or duration\.inSeconds"):
            rides_that_meet(loaded, [longer])
    advised = ["r.minutes > 20", "duration.inSeconds(r.start_at, r.end_at).seconds > 1200"]
    assert rides_that_meet(loaded, advised) == dict.fromkeys(advised, "r2")


@pytest.mark.parametrize(
    ("cypher", "message"),
    [
        ("MATCH (p:Pasenger) RETURN count(p)", "`Pasenger`. Did you mean `Passenger`?"),
        ("MATCH (p) OPTIONAL MATCH (p)-[:TOOKK]->(r) RETURN count(r)", "`TOOKK`. Did you mean `TOOK`?"),
        ("MATCH (r:Ride) RETURN avg(r.ratng)", "Ride has no property `ratng`. Did you mean `rating`?"),
        ("MATCH (r:Ride {fare: 10}) RETURN r", "`fare`. Did you mean `f_fare`?"),
        ("MATCH (d:Driver) RETURN d.rating", "Driver has no property `rating`. It is a property of Ride and TOOK."),
    ],
)
def test_an_unknown_word_is_named(loaded, cypher, message):
    with pytest.raises(InputError, match=re.escape(message)):
        loaded.query(cypher)


def test_names_that_hold_no_data_yet_are_not_refused(loaded):
    cypher = (
        "MATCH (p:Passenger)-[:TOOK]->(r)<-[:DROVE]-(d) OPTIONAL MATCH (p)-[m:IN_COHORT]->(c:Cohort) RETURN "
        "count(r.predicted_rating), count(p.embedding), count(m.arm), count(c.name), count(d.f_driver_car)"
    )
    assert loaded.query(cypher).rows == [[0, 0, 0, 0, 4]]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("(:Passenger)-[:TOOK]->()<-[:DROVE]-(:Driver)-[:DROVE]->()<-[:TOOK]-(:Passenger)", 4),
        ("()-[:TOOK]->(), ()<-[:TOOK]-()", 12),
        ("({id: 'ann'})-[:TOOK]->(), ({id: 'ann'})-[:TOOK]->()", 6),
        ("(a)-[:TOOK]->(r), (a)-[:TOOK]->(r)", 0),
        ("(:Passenger)-[:TOOK]-()-[:TOOK]-()", 2),
        ("()-[:TOOK|DROVE]->(:Ride)<-[:TOOK]-()", 6),
        ("(a:Passenger), (b:Passenger) MATCH (a)-[:RODE_WITH]->()<-[:RODE_WITH]-(b)", 2),
        ("(a:Passenger), (b:Passenger) OPTIONAL MATCH (a)-[:TOOK]->(r)<-[:TOOK]-(b) WITH r WHERE r.id IS NOT NULL", 2),
        ("(a:Passenger) WHERE EXISTS { MATCH (a)-[:TOOK]->()<-[:TOOK]-() }", 2),
        ("(r:Ride {id: 'r2'})-[:STOPPED_AT]->(s)<-[:STOPPED_AT]-(r)", 6),  # three of its four stops are in one spot
    ],
)
def test_relationships_are_told_apart_whether_or_not_their_ends_differ(loaded, pattern, matches):
    assert loaded.query(f"MATCH {pattern} RETURN count(*)").rows == [[matches]]


@pytest.mark.parametrize(
    ("rest", "answer"),
    [
        ("WITH r ORDER BY r.id DESC LIMIT 2 RETURN min(r.id)", "r2"),
        ("WITH DISTINCT r.id AS id ORDER BY id DESC SKIP 0 LIMIT 1 WITH * RETURN max(id)", "r3"),
        ("WITH r ORDER BY r.id DESC LIMIT 2 WHERE r.rating > 0 WITH collect(r.id) AS ids RETURN ids", ["r2"]),
        ("WITH r ORDER BY r.id DESC LIMIT 3 RETURN collect(r.id)", ["r3", "r2", "r1"]),
    ],
)
def test_an_aggregate_takes_the_rows_that_an_order_and_a_limit_chose(loaded, rest, answer):
    assert loaded.query(f"MATCH (r:Ride) {rest}").rows == [[answer]]


def test_one_match_never_uses_a_relationship_twice(loaded):
    shared = loaded.query("MATCH (a:Passenger)-[:TOOK]->(r:Ride)<-[:TOOK]-(b:Passenger) RETURN *")
    assert sorted(shared.columns) == ["a", "b", "r"]
    assert sorted((a["id"], b["id"]) for a, b in shared.to_frame()[["a", "b"]].to_numpy()) == [
        ("ann", "bob"),
        ("bob", "ann"),
    ]
    optional = "MATCH (r:Ride) OPTIONAL MATCH (a)-[:TOOK]->(r)<-[t:TOOK]-(b) WHERE a.id = 'ann' OR false "
    assert loaded.query(optional + "RETURN r.id, b.id ORDER BY r.id").rows == [
        ["r1", None],
        ["r2", "bob"],
        ["r3", None],
    ]
    walked = "MATCH (:Passenger {id: 'bob'})-[:TOOK*2..2]-(b:Passenger) RETURN b.id"
    assert loaded.query(walked).rows == [["ann"]]


def test_a_query_that_neo4j_did_not_stop_in_time_is_said_to_run_on(loaded, monkeypatch):
    monkeypatch.setattr("graph.query.sandbox._START_UP_SECONDS", 0)
    with pytest.raises(InputError, match=r"stopped after 0\.01 s") as stop:
        loaded.query("RETURN size(range(1, 3000))", timeout=0.01)
    assert ("may still" in str(stop.value)) == (loaded.status().store == "neo4j")

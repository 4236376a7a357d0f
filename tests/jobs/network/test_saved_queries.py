"""Saved queries and their history: in the API, on the command line, beside a writer, and after `forget`."""

import pytest

from ridegraph import InputError, Workspace
from ridegraph.jobs.data.forget.queries import cleaning_queries
from ridegraph.jobs.data.forget.traces import Traces
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.saved_queries import HISTORY_LENGTH, KeptQuery, QueryBook
from tests.jobs.data.forget.search import holding
from tests.samples import RIDES, write

ODD_ID = "o'hara"
LOW = "// Rides with few stars\n// param: stars = 4\nMATCH (r:Ride) WHERE r.rating <= $stars RETURN r.id AS ride"


def with_an_odd_id(folder):
    workspace = Workspace(folder / "workspace")
    workspace.load(write(folder, RIDES.replace("bob", ODD_ID)))
    workspace.query("RETURN 1")


@pytest.fixture
def city(built_once):
    return Workspace(built_once(with_an_odd_id) / "workspace")


def test_a_saved_query_runs_by_name_and_needs_no_writers_lock(city, cli):
    where = "--workspace", city.path
    with begin_transaction(Folder(city.path), "train"):
        cli("queries", "save", "low stars", LOW, *where)
        assert cli("query", "--name", "low stars", *where, "--json")["rows"] == [["r2"]]
        assert cli("query", "RETURN 2 AS two", *where, "--json")["rows"] == [[2]]
    assert city.query(name="low stars", parameters={"stars": 1}).rows == []
    assert city.saved_queries()[["name", "cypher"]].to_numpy().tolist() == [["low stars", LOW]]
    assert [row[1:] for row in cli("queries", "history", *where, "--json")["rows"]] == [[1, "RETURN 2 AS two"]]

    city.save_query("low stars", "RETURN $n AS n", replace=True)
    assert city.query_history()["cypher"].tolist() == [LOW, "RETURN 2 AS two"]
    assert city.query(name="low stars", parameters={"n": 7}).rows == [[7]]
    cli("queries", "delete", "low stars", *where)
    assert cli("queries", "list", *where, "--json")["rows"] == []


def test_what_cannot_be_saved_is_refused_and_replaces_nothing(city):
    city.save_query("low", LOW)
    for name, cypher, why in [
        ("low", "RETURN 1", "already a saved query"),
        ("busiest_spots", "RETURN 1", "RideGraph's own"),
        (" x", "RETURN 1", "cannot name"),
        ("x", "MATCH (n) DELETE n", "read-only"),
        ("x", "// param: n = seven\nRETURN $n", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=why):
            city.save_query(name, cypher)
    with pytest.raises(InputError, match="no saved query"):
        city.delete_query("x")
    assert city.saved_queries()["cypher"].tolist() == [LOW]


def test_the_history_keeps_the_latest_distinct_statements():
    book = QueryBook()
    for number in [*range(HISTORY_LENGTH + 5), 100]:
        book.remember(KeptQuery(cypher=str(number)))
    texts = [query.cypher for query in book.history]
    assert (texts[:2], texts[-1], len(set(texts))) == (["100", str(HISTORY_LENGTH + 4)], "5", HISTORY_LENGTH)


def test_a_first_query_that_is_stored_while_a_forget_commits_is_cleaned_too(city):
    with cleaning_queries(Folder(city.path), Traces("passenger", ["ann"])):
        city.save_query("hers", "RETURN 'ann'")
    assert city.saved_queries()["cypher"].tolist() == ["RETURN 'forgotten'"]


def test_forget_reaches_saved_queries_the_history_and_a_cohorts_origin(city):
    theirs = [f"MATCH (p:Passenger {{id: {id}}}) RETURN p.id" for id in (r"'o\'hara'", f'"{ODD_ID}"')]
    for cypher in [*theirs, "RETURN 'ann'"]:
        city.query(cypher, remember=True)
    city.save_query(f"rides of {ODD_ID}", theirs[0])
    city.create_cohort("from a query", ids=["ann", ODD_ID], origin=f"With p = {ODD_ID!r}", origin_cypher=theirs[0])

    foreseen = city.forget(ODD_ID, dry_run=True)
    assert "queries/queries.json" in foreseen.outputs
    assert "queries/queries.json" in holding(city, "hara")
    assert any("saved queries" in warning for warning in city.forget(ODD_ID).warnings)
    assert city.query(theirs[0], remember=True).rows == []  # as when someone checks that they are gone
    with pytest.raises(InputError, match="forgotten"):
        city.save_query("again", theirs[1])

    assert holding(city, "hara") == []
    assert city.query_history()["cypher"].tolist() == ["RETURN 'ann'"]
    assert city.query(name=city.saved_queries()["name"][0]).rows == []

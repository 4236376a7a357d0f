"""A ride's `minutes`, which its local times cannot give when the clocks change."""

import pytest

from graph import cypher_files
from tests.samples import write

HEADER = "ride_id,start_at,end_at,passenger_id,driver_id,start_lat,start_lon\n"
CLOCK_CHANGES = f"""{HEADER}\
spring,2024-03-31T01:55+01:00,2024-03-31T03:15+02:00,ann,dan,48.2,16.4
autumn,2024-10-27T02:45+02:00,2024-10-27T02:05+01:00,ann,dan,48.2,16.4
shared,2024-10-27T02:15+02:00,2024-10-27T02:25+02:00,ann,eve,48.2,16.4
shared,2024-10-27T02:20+02:00,2024-10-27T02:35+01:00,bob,eve,48.2,16.4
unended,2024-10-28T09:00+01:00,,bob,eve,48.2,16.4
"""
MINUTES = "MATCH (r:Ride) RETURN r.id, r.minutes ORDER BY r.id"
RIGHT = [["autumn", 20], ["shared", 80], ["spring", 20], ["unended", None]]


@pytest.mark.slow
def test_minutes_are_right_when_the_clocks_change(either_store, tmp_path):
    either_store.load(write(tmp_path, CLOCK_CHANGES), timezone="Europe/Vienna")
    assert either_store.query(MINUTES).rows == RIGHT
    assert "minutes, rating" in cypher_files.read("schema/summary")

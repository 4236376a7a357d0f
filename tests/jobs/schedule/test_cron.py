"""The times that a cron expression gives, daylight saving included."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from ridegraph import InputError
from ridegraph.jobs.schedule.cron import Cron


def times(expression, start, count, zone="America/New_York"):
    """As the scheduler asks for them."""
    cron, found = Cron(expression, ZoneInfo(zone)), [datetime.fromisoformat(start).astimezone(UTC)]
    for _ in range(count):
        found.append(cron.after(found[-1]))
    return [f"{time.astimezone(cron.zone):%a %d %H:%M %Z}" for time in found[1:]]


@pytest.mark.parametrize("expression", ["0 0 * * 0", "0 0 * * 7", "0 0 * * sun", "@weekly"])
def test_weekdays_count_from_sunday(expression):
    assert times(expression, "2025-06-03T12:00Z", 2) == ["Sun 08 00:00 EDT", "Sun 15 00:00 EDT"]


def test_a_day_of_the_month_or_of_the_week_will_do():
    assert times("0 3 4 * 1", "2025-06-01T12:00Z", 3) == ["Mon 02 03:00 EDT", "Wed 04 03:00 EDT", "Mon 09 03:00 EDT"]


def test_a_time_that_the_clocks_skip_runs_when_they_jump():
    assert times("30 2 * * *", "2025-03-08T12:00Z", 2) == ["Sun 09 03:00 EDT", "Mon 10 02:30 EDT"]


def test_a_time_that_comes_twice_runs_once():
    assert times("30 1 * * *", "2025-11-01T12:00Z", 2) == ["Sun 02 01:30 EDT", "Mon 03 01:30 EST"]
    assert times("30 1 * * *", "2025-11-02T01:10-05:00", 1) == ["Mon 03 01:30 EST"]


def test_an_hourly_job_keeps_its_pace_when_the_clocks_go_back():
    assert times("30 * * * *", "2025-11-02T05:00Z", 3) == ["Sun 02 01:30 EDT", "Sun 02 01:30 EST", "Sun 02 02:30 EST"]


@pytest.mark.parametrize("expression", ["", "nightly", "61 2 * * *", "0 0 2 * * *", "0 2 30 2 *", "0 2 */20 2 1#5"])
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(InputError, match=r"--cron .* 02:30 every night"):
        Cron(expression, UTC)

"""When to run. cronsim reads an expression as Debian's cron does; APScheduler's own reading differs from it."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import check_zone

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Give minute, hour, day of month, month and day of week, in quotes: --cron '30 2 * * *' is 02:30 every night."


class Cron(BaseTrigger):
    def __init__(self, expression: str, zone: tzinfo) -> None:
        self.expression, self.zone = _SHORTHANDS.get(expression.strip().lower(), expression), zone
        try:
            if len(self.expression.split()) != 5:  # tools disagree on what a sixth would mean
                raise CronSimError("it does not have five fields")
            first = self.after(datetime.now(UTC))
        except CronSimError as error:
            raise InputError(f"--cron {expression!r} cannot be used: {str(error).lower()}. {_FORM}") from None
        if first is None:
            raise InputError(f"--cron {expression!r} names a day that never comes. {_FORM}")

    def after(self, moment: datetime) -> datetime | None:
        """In UTC, because two times of one zone compare by their clocks, even in the hour that comes twice."""
        times = (time.astimezone(UTC) for time in CronSim(self.expression, moment.astimezone(self.zone)))
        return next((time for time in times if time > moment), None)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return self.after(previous_fire_time or now)


def choose_zone(name: str | None) -> tzinfo:
    """The named zone, else the machine's."""
    if name:
        return ZoneInfo(check_zone(name, "--timezone"))
    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):
        raise InputError("This machine's time zone has no known name. Give one: --timezone America/Lima.") from None

"""When to run: the times of a cron expression, which cronsim reads as Debian's cron does."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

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


class Cron:
    """A cron expression of five fields, or a shorthand such as "@daily", read in a time zone.

    Raises:
        InputError: The expression cannot be read, or names a day that never comes.
    """

    def __init__(self, expression: str, zone: tzinfo) -> None:
        self.expression, self.zone = _SHORTHANDS.get(expression.strip().lower(), expression), zone
        try:
            if len(self.expression.split()) != 5:  # tools disagree on what a sixth would mean
                raise CronSimError("it does not have five fields")
            self.after(datetime.now(UTC))
        except CronSimError as error:
            raise InputError(f"--cron {expression!r} cannot be used: {str(error).lower()}. {_FORM}") from None

    def after(self, moment: datetime) -> datetime:
        """Return the first scheduled time after `moment`, in UTC.

        Times are compared in UTC because Python compares two times of one zone by their clocks, even in the hour that
        comes twice.
        """
        for time in CronSim(self.expression, moment.astimezone(self.zone)):
            if time.astimezone(UTC) > moment:
                return time.astimezone(UTC)
        raise InputError(f"--cron {self.expression!r} names a day that never comes. {_FORM}")


def choose_zone(name: str | None) -> tzinfo:
    """Return the named time zone, or else the machine's."""
    if name:
        return ZoneInfo(check_zone(name, "--timezone"))
    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):
        raise InputError("This machine's time zone has no known name. Give one: --timezone America/Lima.") from None

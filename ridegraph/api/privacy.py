"""The methods of `Workspace` that erase people, and let them back in."""

from ridegraph.api.base import Base
from ridegraph.jobs import forget
from ridegraph.results import ForgetReport


class PrivacyMethods(Base):
    def forget(self, *ids: str | int, entity: str | None = None, dry_run: bool = False) -> ForgetReport:
        """Erase passengers or drivers for good, and keep their rows out of later loads.

        `entity` is "passenger" or "driver", and is needed only where the ids could be either.
        """
        return forget.forget(self._folder, self._progress, [str(id) for id in ids], entity, dry_run=dry_run)

    def readmit(self, *ids: str | int) -> int:
        """Let later loads bring in people who were forgotten. Returns how many."""
        return forget.readmit(self._folder, [str(id) for id in ids])

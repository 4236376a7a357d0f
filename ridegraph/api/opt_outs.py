"""The methods of `Workspace` that keep its list of passengers who have opted out of coupons."""

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.jobs.cohorts import suppress
from ridegraph.jobs.data.lists import Ids


class OptOutMethods(WorkspaceBase):
    """The methods that keep the list of opt-outs."""

    def suppress(self, ids: Ids, *, encoding: str | None = None) -> int:
        """Opt passengers out of every coupon, from cohorts, `watch_intent` and the app alike.

        Those who are already in a wave stay in their arm for its report, but leave its list of recipients.

        Args:
            ids: A file with a `passenger_id` column or a single column of ids, or the ids themselves. An id that
                matches no passenger yet is kept, with an `InputWarning`.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            How many of them had not opted out before.

        Raises:
            InputError: The file cannot be read, or there is no workspace.

        Examples:
            >>> city.suppress(["p17", "p40"])
            2
        """
        return suppress.add(self._folder, ids, encoding)

    def unsuppress(self, ids: Ids, *, encoding: str | None = None) -> int:
        """Take passengers off the opt-out list, so that they may get coupons again.

        Args:
            ids: A file or the ids themselves, as for `suppress`.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            How many of them were on the list. Any others bring an `InputWarning`.

        Raises:
            InputError: The file cannot be read, or there is no workspace.

        Examples:
            >>> city.unsuppress(["p17"])
            1
        """
        return suppress.remove(self._folder, ids, encoding)

    def suppressed(self) -> pd.DataFrame:
        """List the passengers who have opted out.

        Returns:
            `passenger_id`, and `since`, the time in UTC at which they were added; oldest first. Someone who was
            forgotten is not listed, though their opt-out holds if they are readmitted.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> city.suppressed()["passenger_id"].tolist()
            ['p40']
        """
        return suppress.listed(self._folder)

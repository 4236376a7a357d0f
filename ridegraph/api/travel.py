"""The methods of `Workspace` that say how and where passengers travel, and where their requests go unmet."""

import pandas as pd

from ridegraph.api.base import WorkspaceBase


class TravelMethods(WorkspaceBase):
    """The methods that say how and where passengers travel, and where their requests go unmet."""

    def segments(self, *, summary: bool = False) -> pd.DataFrame:
        """Group the passengers by how they travel, under names such as "commuters". No trained model is needed.

        Args:
            summary: Whether to describe each segment instead of listing the passengers.

        Returns:
            A row for each passenger: `passenger_id`, `segment`, the `usual_area` of their pickups, their `rides`,
            `rides_a_week`, median `km` and total `spend`. With `summary`, a row for each `segment`, the one with the
            most rides first: its `passengers`, `passenger_share`, `ride_share` and `spend_share`, and in words `when`,
            `how_often`, `how_far` and `where` they travel, and the `rule` that defines it.

        Raises:
            InputError: No request names a passenger.

        Examples:
            >>> city.segments(summary=True)[["segment", "passengers", "when", "where"]]
            >>> commuters = city.segments().query("segment == 'commuters'")
        """
        from ridegraph.jobs.insights.segments import segments

        return segments(self._folder, summary=summary)

    def unserved(self, *, by: str = "area", period: str | None = None) -> pd.DataFrame:
        """Count the attempts to get a ride that got none. A passenger's retries within 30 minutes are one attempt.

        Args:
            by: "area", or "hour" of the day in the city's time.
            period: A month, a week or some days, such as "2025-04", "2025-W14" or "2025-04-01..2025-04-15".
                Default: all the data.

        Returns:
            A row for each `area`, with the most `unserved_people` first, or for each `hour` in order. It has the
            `people` who tried, their `attempts`, those that went `unserved`, and `unserved_rate` with a 95% interval,
            clustered by passenger, from `rate_low` to `rate_high`. `stands_out` marks a rate that is clearly above the
            rest.

        Raises:
            InputError: `by` or `period` cannot be read, or nobody asked for a ride in the period.

        Examples:
            >>> worst = city.unserved(period="2025-04").head(5)
            >>> city.unserved(by="hour").query("stands_out")
        """
        from ridegraph.jobs.insights.unserved import unserved

        return unserved(self._folder, by, period)

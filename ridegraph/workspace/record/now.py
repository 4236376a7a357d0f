"""The one meaning of "now" in a workspace: the moment that its data has reached, whatever the clock says."""

import pandas as pd

from ml.history.strays import last_usual
from ridegraph.workspace.record.record import Record, once_per_record


@once_per_record
def data_now(record: Record) -> pd.Timestamp:
    """Return the second after the latest request or map query, or NaT if there is neither.

    Stray dates do not count. Nor do the other tables, which may be dated ahead, as forecasts and undated profiles are.
    """
    record = record.narrowed_from or record
    rides = record.columns("rides", ["requested_at", "start_at"], in_order=False)
    requested = rides["requested_at"].fillna(rides["start_at"])
    searched = record.columns("queries", ["at"], in_order=False)["at"]
    return last_usual(pd.concat([requested, searched])) + pd.Timedelta(seconds=1)

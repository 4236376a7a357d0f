"""What a request's status says about whether a ride took place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ridegraph.ingest.rules import ColumnRules

_CANCELLED = r"cancel|no.?show|no.?driver|not.?found|abort|expire|reject|declin|fail|unfulfil|timed?.?out"
_COMPLETED = r"complet|finish|done|drop|not.?cancel"  # as in "completed, payment failed"


def with_statuses(rules: ColumnRules, *, cancelled: Sequence[str], completed: Sequence[str]) -> ColumnRules:
    """Return the rules with the statuses that the user has just settled. The latest word on a status holds."""
    no_ride, ride = ({status.strip().lower() for status in given} for given in (cancelled, completed))
    settled = {"cancelled": {*rules.cancelled} - ride | no_ride, "completed": {*rules.completed} - no_ride | ride}
    return rules.model_copy(update={meaning: sorted(statuses) for meaning, statuses in settled.items()})


def is_cancelled(requests: pd.DataFrame) -> pd.Series:
    which, statuses = requests["status"].factorize()
    says_so = statuses.str.contains(_CANCELLED, case=False) & ~statuses.str.match(_COMPLETED, case=False)
    return pd.Series(np.append(says_so, False)[which], index=requests.index, name="status")

"""The rule for stray dates, such as those with a mistyped year, which lie far from the rest of the data.

Times at either end are strays if over 14 days of silence parts them from the rest and they are at most 1% of all the
times, or if over two years does and they are at most 20%.
"""

import numpy as np
import pandas as pd

from ml.history.asof import Ints
from ml.history.clock import DAY, epoch_seconds

# A silence of so many seconds makes strays of the times beyond it, if they are at most this share of all times.
_SILENCES = ((14 * DAY, 0.01), (2 * 365 * DAY, 0.2))


def without_strays(seconds: Ints) -> Ints:
    """Return the times in order, less the few at either end that a long silence parts from the rest."""
    times = np.sort(seconds)
    gaps, first, end = np.diff(times), 0, len(times)
    for silence, share in _SILENCES:
        resumes, few = np.flatnonzero(gaps > silence) + 1, int(share * len(times))
        first = resumes[resumes <= few].max(initial=first)
        end = resumes[resumes >= len(times) - few].min(initial=end)
    return times[first:end]


def usual_span(times: pd.Series) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the first and the last time that is not a stray. Both are NaT if there are no times."""
    times = times.dropna()
    if times.empty:
        return pd.NaT, pd.NaT
    seconds = epoch_seconds(times)
    usual = without_strays(seconds)
    kept = times[(seconds >= usual[0]) & (seconds <= usual[-1])]
    return kept.min(), kept.max()


def last_usual(times: pd.Series) -> pd.Timestamp:
    """Return the latest time that is not a stray, or NaT if there are no times."""
    return usual_span(times)[1]

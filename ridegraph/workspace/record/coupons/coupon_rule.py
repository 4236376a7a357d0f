"""The one rule for who may be given a coupon. Cohorts, their exports, `intent watch` and the app all ask it.

Nobody who has opted out or been forgotten gets one. Nor does a member of a running wave, in either arm, unless overlap
is allowed: coupons for its control arm would hide its effect, and leaving out that arm alone would exaggerate it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridegraph.errors import RideGraphError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohorts import CONTROL, TREATMENT, SavedCohorts, Wave
from ridegraph.workspace.record.coupons.opt_outs import OptOuts
from ridegraph.workspace.record.digests import id_digests
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record

OPTED_OUT, FORGOTTEN, OPEN_WAVE = "opted_out", "forgotten", "open_wave"


class CouponRule:
    """The rule as one state of the record has it.

    Args:
        record: The state to go by.
        saved: The cohorts to use in place of the record's, while some are not yet staged.
    """

    def __init__(self, record: Record, saved: SavedCohorts | None = None) -> None:
        self._record, self._saved = record, saved or SavedCohorts.read(record)
        barred = {FORGOTTEN: Forgotten(record).digests, OPTED_OUT: OptOuts(record).digests}
        self._digests = {reason: digests.astype(object) for reason, digests in barred.items()}
        self._members: dict[tuple[str, int], pd.Index] = {}

    @cached_property
    def now(self) -> pd.Timestamp:
        """The moment that the data has reached."""
        return data_now(self._record)

    def is_open(self, wave: Wave) -> bool:
        """Return whether the data has yet to reach the wave's end. Neither the clock nor anyone's --at counts."""
        return bool(pd.isna(self.now) or self.now < wave.end)

    def running_waves(self, start: pd.Timestamp, end: pd.Timestamp) -> list[Wave]:
        """Return the waves that a coupon for these hours would disturb: those open, and those of the same hours."""
        return [wave for wave in self._saved.waves if self.is_open(wave) or wave.overlaps(start, end)]

    def refusals(self, ids: pd.Index, waves: Sequence[Wave] = ()) -> NDArray[np.object_]:
        """Return why each passenger may get no coupon, or "" where they may. `waves` are those to keep clear of."""
        reasons = np.full(len(ids), "", dtype=object)
        for wave in waves:
            reasons[self._members_of(wave).get_indexer(ids) >= 0] = OPEN_WAVE
        if any(map(len, self._digests.values())):
            digests = id_digests(self._record, "passenger", ids).astype(object)
            for reason, barred in self._digests.items():
                reasons[barred.get_indexer(digests) >= 0] = reason
        return reasons

    def recipients(self, wave: Wave) -> pd.Series:
        """Return the ids of those in a saved wave's treatment arm who may still be sent its coupon, best first.

        Since it was drawn, some may have opted out. If it has closed, some may be the controls of a newer wave.
        """
        position = self._saved.waves.index(wave)
        earlier, later = self._saved.waves[:position], self._saved.waves[position + 1 :]
        others = [] if wave.allow_overlap else earlier
        others += [other for other in later if not (other.allow_overlap and self.is_open(wave))]
        in_others, members = self._saved.members(*filter(self.is_open, others)), self._saved.members(wave)
        treated = members.loc[members["arm"] == TREATMENT, "passenger_id"]
        is_held_out = treated.isin(in_others.loc[in_others["arm"] == CONTROL, "passenger_id"])
        return treated[~is_held_out & (self.refusals(pd.Index(treated)) == "")]

    def _members_of(self, wave: Wave) -> pd.Index:
        """Return a wave's ids as a cached index, whose hash table lets `watch` ask about one passenger at a time."""
        key = wave.name, wave.number
        if key not in self._members:
            self._members[key] = pd.Index(self._saved.members(wave)["passenger_id"], dtype=object)
        return self._members[key]

    def _preload(self) -> Self:
        """Read now what is otherwise read when first needed, since a later commit may remove the record's files."""
        for wave in filter(self.is_open, self._saved.waves):
            self._members_of(wave)
        return self


class LiveCouponRule:
    """The rule for a process that keeps running. It is read again whenever another command has committed a change."""

    def __init__(self, folder: Folder, *, allow_overlap: bool) -> None:
        self._folder, self._allow_overlap = folder, allow_overlap
        self._manifest_bytes, self._rule = self._read()

    def refusal(self, passenger_id: str, at: pd.Timestamp) -> str:
        """Return why this passenger may get no coupon at this time, or "" if they may."""
        if self._folder.manifest_file.read_bytes() != self._manifest_bytes:
            self._manifest_bytes, self._rule = self._read()
        waves = [] if self._allow_overlap else self._rule.running_waves(at, at + pd.Timedelta(seconds=1))
        return str(self._rule.refusals(pd.Index([passenger_id], dtype=object), waves)[0])

    def _read(self) -> tuple[bytes, CouponRule]:
        while True:
            manifest_bytes = self._folder.manifest_file.read_bytes()
            try:
                return manifest_bytes, CouponRule(Record(self._folder, self._folder.manifest()))._preload()
            except RideGraphError:
                if self._folder.manifest_file.read_bytes() == manifest_bytes:  # Otherwise a commit took the files away.
                    raise

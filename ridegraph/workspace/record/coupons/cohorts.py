"""Saved cohorts, as three tables of the record. Passengers' ids are only ever in a `passenger_id` column."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from ridegraph.errors import InputError
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.coupons.cohort_definition import CohortDefinition
from ridegraph.workspace.record.record import Record, stage

TREATMENT, CONTROL = "treatment", "control"

_COLUMNS = {
    "cohorts": {"cohort": "str", "description": "str"},  # each `Wave` as JSON, oldest first
    "cohort_members": {"cohort": "str", "wave": "int64", "passenger_id": "str", "arm": "str", "score": "float64"},
    "cohort_lists": {"cohort": "str", "role": "str", "passenger_id": "str"},  # given as ids, like or suppress
}


class Wave(BaseModel):
    """One draw of a cohort's members.

    Attributes:
        name: The cohort's name.
        number: The wave's place in its cohort, from 1.
        start: When its offer begins, with the offset of the workspace's time zone.
        horizon: The hours from `start` in which rides count.
        definition: How the members were chosen.
        run: The run whose scores chose them, if any did.
        left_out: The number of candidates that were left out, by reason.
        expected_rate: The share of the members who are expected to ride, if that is known.
        created_at: When it was saved, by the clock.
        allow_overlap: Whether it was allowed to take members of other running waves.
        expected_extra_rides: The rides that its coupons are expected to add, if an uplift model chose the members.
        drawn_for: The `start` that it was drawn with, if another sending time has been set since.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    number: int
    start: datetime
    horizon: float
    definition: CohortDefinition
    run: str | None
    left_out: dict[str, int]
    expected_rate: float | None
    created_at: datetime
    allow_overlap: bool = False
    expected_extra_rides: float | None = None
    drawn_for: datetime | None = None

    def __str__(self) -> str:
        return f"cohort {self.name!r}" if self.number == 1 else f"wave {self.number} of cohort {self.name!r}"

    @property
    def at(self) -> pd.Timestamp:
        """The start, as a pandas timestamp."""
        return pd.Timestamp(self.start)

    @property
    def local_time(self) -> str:
        """The start as users read it, without its offset."""
        return self.start.replace(tzinfo=None).isoformat(sep=" ", timespec="seconds")

    @property
    def end(self) -> pd.Timestamp:
        """The moment at which rides stop counting."""
        return self.at + pd.Timedelta(hours=self.horizon)

    def overlaps(self, start: pd.Timestamp, end: pd.Timestamp) -> bool:
        """Return whether any of its hours lie between these two times."""
        return self.at < end and start < self.end


@dataclass(frozen=True)
class SavedCohorts:
    """Every cohort of a workspace. Changing one returns a new `SavedCohorts`, which `stage` stores.

    Attributes:
        waves: The waves of all cohorts, oldest first.
        all_members: A row for each member of each wave, with `cohort`, `wave`, `passenger_id`, `arm` and `score`.
        lists: The ids that the user gave for a `cohort`, each with its `role`: "ids", "like" or "suppress".
    """

    waves: list[Wave]
    all_members: pd.DataFrame
    lists: pd.DataFrame

    @classmethod
    def read(cls, record: Record) -> Self:
        """Read the cohorts of one state of the record."""
        cohorts, members, lists = (record.typed_table(name, dtypes) for name, dtypes in _COLUMNS.items())
        return cls([Wave.model_validate_json(text) for text in cohorts["description"]], members, lists)

    def stage(self, transaction: Transaction) -> None:
        """Make these the workspace's cohorts when the transaction commits."""
        described = [(wave.name, wave.model_dump_json()) for wave in self.waves]
        tables = pd.DataFrame(described, columns=list(_COLUMNS["cohorts"])), self.all_members, self.lists
        for (name, dtypes), table in zip(_COLUMNS.items(), tables, strict=True):
            stage(transaction, name, table[list(dtypes)].astype(dtypes))

    @property
    def latest(self) -> dict[str, Wave]:
        """Each cohort's last wave, by name."""
        return {wave.name: wave for wave in self.waves}

    def waves_of(self, name: str) -> list[Wave]:
        """Return a cohort's waves, oldest first, and raise `InputError` if there is no such cohort."""
        if name not in self.latest:
            known = ", ".join(map(repr, list(self.latest)[-10:]))
            remedy = f"The latest are {known}." if known else "Save one with `ridegraph cohort create`."
            raise InputError(f"There is no cohort {name!r}. {remedy}")
        return [wave for wave in self.waves if wave.name == name]

    def wave(self, name: str, number: int | None) -> Wave:
        """Return a cohort's wave with this number, or its last if that is None. Raise `InputError` if there is none."""
        waves = {wave.number: wave for wave in self.waves_of(name)}
        if number is not None and number not in waves:
            raise InputError(f"Cohort {name!r} has no wave {number}. Its last is --wave {max(waves)}.")
        return waves[number or max(waves)]

    def members(self, *waves: Wave) -> pd.DataFrame:
        """Return the rows of `all_members` that belong to these waves, in the order in which they were chosen."""
        keys = pd.DataFrame([(wave.name, wave.number) for wave in waves], columns=["cohort", "wave"])
        return self.all_members.merge(keys.astype({"cohort": "str", "wave": "int64"}))

    def listed(self, name: str, role: str) -> pd.Index:
        """Return the ids that were given for a cohort in one role."""
        return pd.Index(self.lists.loc[(self.lists["cohort"] == name) & (self.lists["role"] == role), "passenger_id"])

    def with_list(self, name: str, role: str, ids: pd.Index) -> Self:
        """Return the cohorts with these ids added to one cohort's list for a role."""
        added = pd.DataFrame({"passenger_id": ids}).assign(cohort=name, role=role)
        return type(self)(self.waves, self.all_members, pd.concat([self.lists, added]).drop_duplicates())

    def with_wave(self, wave: Wave, members: pd.DataFrame) -> Self:
        """Return the cohorts with a new wave, whose `members` have `passenger_id`, `arm` and `score`."""
        added = members.assign(cohort=wave.name, wave=wave.number)
        return type(self)([*self.waves, wave], pd.concat([self.all_members, added]), self.lists)

    def without(self, name: str) -> Self:
        """Return the cohorts without the named one, its members and its lists."""
        members, lists = (table[table["cohort"] != name] for table in (self.all_members, self.lists))
        return type(self)([wave for wave in self.waves if wave.name != name], members, lists)

"""Saved cohorts, as three tables of the record. Passengers' ids are only ever in a `passenger_id` column."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from ridegraph.errors import InputError
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.cohort_definition import CohortDefinition
from ridegraph.workspace.record.record import Record, stage

TREATMENT, CONTROL = "treatment", "control"

_COLUMNS = {
    "cohorts": {"cohort": "str", "description": "str"},  # each `Wave` as JSON, oldest first
    "cohort_members": {"cohort": "str", "wave": "int64", "passenger_id": "str", "arm": "str", "score": "float64"},
    "cohort_lists": {"cohort": "str", "role": "str", "passenger_id": "str"},  # given as ids, like or suppress
}


class Wave(BaseModel):
    """One drawing of a cohort."""

    model_config = ConfigDict(frozen=True)

    name: str
    number: int
    start: datetime  # with its offset
    horizon: float  # hours from `start` in which rides count
    definition: CohortDefinition
    run: str | None  # whose scores chose the members
    left_out: dict[str, int]  # candidates, by reason
    expected_rate: float | None
    created_at: datetime
    allow_overlap: bool = False  # whether it was let take members of other running waves

    def __str__(self) -> str:
        return f"cohort {self.name!r}" if self.number == 1 else f"wave {self.number} of cohort {self.name!r}"

    @property
    def at(self) -> pd.Timestamp:
        return pd.Timestamp(self.start)

    @property
    def local_time(self) -> str:
        return self.start.replace(tzinfo=None).isoformat(sep=" ", timespec="seconds")

    @property
    def end(self) -> pd.Timestamp:
        return self.at + pd.Timedelta(hours=self.horizon)

    def overlaps(self, start: pd.Timestamp, end: pd.Timestamp) -> bool:
        """Return whether any of its hours lie between these two times."""
        return self.at < end and start < self.end


@dataclass(frozen=True)
class SavedCohorts:
    waves: list[Wave]
    all_members: pd.DataFrame
    lists: pd.DataFrame

    @classmethod
    def read(cls, record: Record) -> Self:
        cohorts, members, lists = (
            record.table(name).reindex(columns=list(dtypes)).astype(dtypes) for name, dtypes in _COLUMNS.items()
        )
        return cls([Wave.model_validate_json(text) for text in cohorts["description"]], members, lists)

    def stage(self, change: Transaction) -> None:
        described = [(wave.name, wave.model_dump_json()) for wave in self.waves]
        tables = pd.DataFrame(described, columns=list(_COLUMNS["cohorts"])), self.all_members, self.lists
        for (name, dtypes), table in zip(_COLUMNS.items(), tables, strict=True):
            stage(change, name, table[list(dtypes)].astype(dtypes))

    @property
    def latest(self) -> dict[str, Wave]:
        """Each cohort's last wave, by name."""
        return {wave.name: wave for wave in self.waves}

    def waves_of(self, name: str) -> list[Wave]:
        if name not in self.latest:
            known = ", ".join(map(repr, list(self.latest)[-10:]))
            remedy = f"The latest are {known}." if known else "Save one with `ridegraph cohort create`."
            raise InputError(f"There is no cohort {name!r}. {remedy}")
        return [wave for wave in self.waves if wave.name == name]

    def members(self, *waves: Wave) -> pd.DataFrame:
        """cohort, wave, passenger_id, arm and score, in the order of choosing."""
        keys = pd.DataFrame([(wave.name, wave.number) for wave in waves], columns=["cohort", "wave"])
        return self.all_members.merge(keys.astype({"cohort": "str", "wave": "int64"}))

    def listed(self, name: str, role: str) -> pd.Index:
        return pd.Index(self.lists.loc[(self.lists["cohort"] == name) & (self.lists["role"] == role), "passenger_id"])

    def with_list(self, name: str, role: str, ids: pd.Index) -> Self:
        added = pd.DataFrame({"passenger_id": ids}).assign(cohort=name, role=role)
        return type(self)(self.waves, self.all_members, pd.concat([self.lists, added]).drop_duplicates())

    def with_wave(self, wave: Wave, members: pd.DataFrame) -> Self:
        added = members.assign(cohort=wave.name, wave=wave.number)
        return type(self)([*self.waves, wave], pd.concat([self.all_members, added]), self.lists)

    def without(self, name: str) -> Self:
        members, lists = (table[table["cohort"] != name] for table in (self.all_members, self.lists))
        return type(self)([wave for wave in self.waves if wave.name != name], members, lists)

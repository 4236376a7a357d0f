"""Ratings that `retrain` found to be nonsense. Their rides count as unrated until they are corrected or trusted."""

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import Period
from ridegraph.ingest.schema.sheet import among
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

_TABLE = "suspect_ratings"
_KEY = ["ride_id", "passenger_id"]
_COLUMNS = {"ride_id": "str", "passenger_id": "str", "suspect_rating": "float64", "trusted": "bool"}
# Many wrong ratings equal the right ones by chance, so a day counts as corrected once this share has changed.
_CORRECTED_SHARE = 0.1


class SuspectRatings:
    """The listed ratings of one state of the record. Methods take rides with their key, `start_at` and `rating`."""

    def __init__(self, record: Record) -> None:
        self._listed = record.typed_table(_TABLE, _COLUMNS)

    @property
    def has_doubts(self) -> bool:
        """Whether any listed rating is not trusted. Which are set aside can then be told only from whole days."""
        return not self._listed["trusted"].all()

    def is_set_aside(self, rides: pd.DataFrame) -> pd.Series:
        """Return whether each ride's rating is suspect, and has been neither corrected nor trusted."""
        doubted = self._with_entries(rides).query("not trusted")
        changed = doubted["rating"] != doubted["suspect_rating"]
        day_is_corrected = changed.groupby(doubted["start_at"].dt.date).transform("mean") >= _CORRECTED_SHARE
        return (~changed & ~day_is_corrected).reindex(rides.index, fill_value=False)

    def is_trusted(self, rides: pd.DataFrame) -> pd.Series:
        """Return whether each ride's rating is one that the user has confirmed."""
        entries = self._with_entries(rides)
        confirmed = entries["trusted"] & (entries["rating"] == entries["suspect_rating"])
        return confirmed.reindex(rides.index, fill_value=False)

    def sound_only(self, rides: pd.DataFrame) -> pd.DataFrame:
        """Return the rides, with no rating on those whose rating is set aside."""
        return rides if self._listed.empty else rides.assign(rating=rides["rating"].mask(self.is_set_aside(rides)))

    def notices(self, rides: pd.DataFrame) -> list[str]:
        """Return a sentence on the ratings that are set aside, if there are any."""
        days = rides.loc[self.is_set_aside(rides), "start_at"]
        if days.empty:
            return []
        period = Period(days.min().date(), days.max().date())
        return [
            f"{len(days):,} ratings of rides from {period.first} to {period.last} are set aside, and those rides count "
            "as unrated: they hardly follow the model or people's past ratings. If an export joined them to the "
            "wrong rides, `ridegraph undo` it and load it corrected. If they are right, run `ridegraph retrain "
            f"--trust-ratings {period}`."
        ]

    def stage_set_aside(self, transaction: Transaction, rides: pd.DataFrame, newly_suspect: pd.DataFrame) -> None:
        """List the ratings of `newly_suspect`, and drop the entries that corrections to `rides` have settled."""
        trusted, still_suspect = rides[self.is_trusted(rides)], rides[self.is_set_aside(rides)]
        entries = [trusted.assign(trusted=True), pd.concat([still_suspect, newly_suspect]).assign(trusted=False)]
        stage(transaction, _TABLE, pd.concat(entries).rename(columns={"rating": "suspect_rating"})[list(_COLUMNS)])

    def stage_trust(self, transaction: Transaction, rides: pd.DataFrame, period: Period) -> None:
        """Confirm the listed ratings of the rides in a period."""
        entries = self._with_entries(rides)
        chosen = pd.MultiIndex.from_frame(entries.loc[period.includes(entries["start_at"]), _KEY])
        if chosen.empty:
            elsewhere = " ".join(self.notices(rides)) or "None is set aside at all, so leave the flag out."
            raise InputError(f"No rating of the rides from {period.first} to {period.last} is set aside. {elsewhere}")
        is_chosen = pd.MultiIndex.from_frame(self._listed[_KEY]).isin(chosen)
        stage(transaction, _TABLE, self._listed.assign(trusted=self._listed["trusted"] | is_chosen))

    def _with_entries(self, rides: pd.DataFrame) -> pd.DataFrame:
        """Return the rides that are listed, under their own index, each with its entry."""
        listed = rides.loc[among(rides["ride_id"], self._listed["ride_id"]), [*_KEY, "start_at", "rating"]]
        return listed.reset_index(names="row").merge(self._listed, on=_KEY).set_index("row")

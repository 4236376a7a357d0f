"""How a new wave stands to the waves that are running: whom it must leave out, and who keeps an arm already drawn.

Cohorts that --same-size-as links form a comparison of audiences. If their waves barred each other, each audience would
be drawn from the leftovers of the last. So they share passengers, and a passenger in several keeps the arm first drawn.
"""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from ml.cohorts.report import departs_from_plan
from ridegraph.errors import InputError
from ridegraph.jobs.cohorts.sources import WaveContext
from ridegraph.workspace.record.cohorts import CONTROL, TREATMENT, SavedCohorts, Wave


@dataclass(frozen=True)
class Overlap:
    """The running waves, by how the new wave treats their members."""

    compared: list[Wave]  # of the same comparison: their members may be chosen, and keep their arms
    others: list[Wave]  # their members are left out, unless overlap is allowed
    arms: pd.Series  # by passenger, the arm that they have in the compared waves
    in_both_arms: pd.Index  # of the compared waves, so that no arm is theirs to keep

    @classmethod
    def of(cls, drawing: WaveContext, end: pd.Timestamp) -> Self:
        """Sort the waves that a coupon from `drawing.at` to `end` would disturb."""
        running, linked = drawing.rule.running_waves(drawing.at, end), _linked(drawing)
        compared = [
            wave
            for wave in running
            if wave.name in linked and wave.overlaps(drawing.at, end) and not _obstacle(drawing, wave)
        ]
        arms = drawing.saved.members(*compared)[["passenger_id", "arm"]].drop_duplicates().set_index("passenger_id")
        torn = arms.index.duplicated(keep=False)
        return cls(compared, [wave for wave in running if wave not in compared], arms["arm"][~torn], arms.index[torn])

    def check_not_chosen_by_arm(self, drawing: WaveContext, chosen: pd.Index) -> None:
        """Refuse members whom a list or query picked for their arm in a compared wave, as their arms are no chance."""
        has_lists = (drawing.saved.lists["cohort"] == drawing.name).any()
        shared, shares = self.arms[self.arms.index.isin(chosen)], self.arms.value_counts(normalize=True).to_dict()
        if not (has_lists or drawing.definition.cypher) or shared.empty or len(shares) < 2:
            return
        if departs_from_plan(shared.value_counts(), shares):
            raise InputError(
                f"Cohort {drawing.name!r} would take mostly one arm of {_names(self.compared)}, whose members keep "
                "their arms, so its own arms would not be alike. Leave that whole cohort out with --exclude."
            )

    def warnings(self, drawing: WaveContext, members: pd.DataFrame) -> list[str]:
        """Say how many of the chosen members are in other waves, and why a linked wave could not share its own."""
        told = []
        treated = members.loc[members["arm"] == TREATMENT, "passenger_id"]
        if twice := treated.isin(self.arms.index).sum():
            told.append(
                f"{twice:,} of those who get the coupon are also on the list of {_names(self.compared)}, with which "
                "this cohort is compared. Send each of them one coupon; it counts for every audience that they are in."
            )
        if drawing.allow_overlap:
            return told + overlap_warnings(drawing.saved, self.others, members["passenger_id"])
        linked = _linked(drawing)
        for wave in self.others:
            if wave.name in linked and (obstacle := _obstacle(drawing, wave)):
                told.append(
                    f"The members of {wave} were left out, so it is no fair comparison for this one. {obstacle}"
                )
        return told


def overlap_warnings(saved: SavedCohorts, waves: list[Wave], members: pd.Series) -> list[str]:
    """Count the members of an audience who are in these waves too, if any are."""
    shared = saved.members(*waves).merge(members.to_frame("passenger_id"))
    if shared.empty:
        return []
    held_out = shared.loc[shared["arm"] == CONTROL, "passenger_id"].nunique()
    return [
        f"{shared['passenger_id'].nunique():,} members are also in {', '.join(map(repr, shared['cohort'].unique()))}, "
        f"and {held_out:,} of them are held out there. Overlap was allowed, so they may get a coupon all the same."
    ]


def _linked(drawing: WaveContext) -> set[str]:
    """Return the other cohorts that a chain of --same-size-as joins to this one, in either direction."""
    definitions = {name: wave.definition for name, wave in drawing.saved.latest.items()}
    definitions[drawing.name] = drawing.definition
    links = [{name, rules.same_size_as} for name, rules in definitions.items() if rules.same_size_as]
    linked = {drawing.name}
    for _ in links:
        linked = linked.union(*(link for link in links if link & linked))
    return linked - {drawing.name}


def _obstacle(drawing: WaveContext, wave: Wave) -> str | None:
    """Say why keeping the arms of this wave would bias the new one, and what to do. None if it would not."""
    if wave.definition.holdout != drawing.definition.holdout:
        return f"To compare them, give both the same --holdout, {wave.definition.holdout:g}."
    if min(drawing.at, drawing.rule.now) > wave.at:  # Its coupon may have changed who qualifies.
        return f"Its coupons were already out. To compare them, give both the same --at, '{wave.local_time}'."
    return None


def _names(waves: list[Wave]) -> str:
    return " or ".join(dict.fromkeys(repr(wave.name) for wave in waves))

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
from ridegraph.workspace.record.coupons.cohorts import CONTROL, TREATMENT, SavedCohorts, Wave


@dataclass(frozen=True)
class Overlap:
    """The running waves, divided by how the new wave treats their members.

    Attributes:
        compared: The waves of the same comparison. Their members may be chosen, and keep their arms.
        others: The other waves. Their members are left out, unless overlap is allowed.
        arms: By passenger, the arm that they have in the compared waves.
        in_both_arms: The passengers who are in both arms of the compared waves, and so have no one arm to keep.
    """

    compared: list[Wave]
    others: list[Wave]
    arms: pd.Series
    in_both_arms: pd.Index

    @classmethod
    def of(cls, context: WaveContext, end: pd.Timestamp) -> Self:
        """Find and divide the waves that a coupon from `context.at` to `end` would disturb."""
        running, linked = context.rule.running_waves(context.at, end), _linked_cohorts(context)
        concurrent = [wave for wave in running if wave.name in linked and wave.overlaps(context.at, end)]
        compared = [wave for wave in concurrent if not _why_not_comparable(context, wave)]
        arms = context.saved.members(*compared)[["passenger_id", "arm"]].drop_duplicates().set_index("passenger_id")
        is_in_both = arms.index.duplicated(keep=False)
        others = [wave for wave in running if wave not in compared]
        return cls(compared, others, arms["arm"][~is_in_both], arms.index[is_in_both])

    def check_not_chosen_by_arm(self, context: WaveContext, chosen: pd.Index) -> None:
        """Refuse members whom a list or query picked by their arm in a compared wave, as their arms are not random."""
        has_lists = (context.saved.lists["cohort"] == context.name).any()
        shared, shares = self.arms[self.arms.index.isin(chosen)], self.arms.value_counts(normalize=True).to_dict()
        if not (has_lists or context.definition.cypher) or shared.empty or len(shares) < 2:
            return
        if departs_from_plan(shared.value_counts(), shares):
            raise InputError(
                f"Cohort {context.name!r} would take mostly one arm of {_names(self.compared)}, whose members keep "
                "their arms, so its own arms would not be alike. Leave that whole cohort out with --exclude."
            )

    def warnings(self, context: WaveContext, members: pd.DataFrame) -> list[str]:
        """Say how many of the chosen members are in other waves, and why a linked wave could not share its own."""
        messages = []
        treated = members.loc[members["arm"] == TREATMENT, "passenger_id"]
        if twice := treated.isin(self.arms.index).sum():
            messages.append(
                f"{twice:,} of those who get the coupon are also on the list of {_names(self.compared)}, with which "
                "this cohort is compared. Send each of them one coupon; it counts for every audience that they are in."
            )
        if context.allow_overlap:
            return messages + overlap_warnings(context.saved, self.others, members["passenger_id"])
        linked = _linked_cohorts(context)
        for wave in self.others:
            if wave.name in linked and (why := _why_not_comparable(context, wave)):
                messages.append(f"The members of {wave} were left out, so it is no fair comparison for this one. {why}")
        return messages


def overlap_warnings(saved: SavedCohorts, waves: list[Wave], members: pd.Series) -> list[str]:
    """Return a warning of how many of these passenger ids are in these waves too, or no warning if none are."""
    shared = saved.members(*waves).merge(members.to_frame("passenger_id"))
    if shared.empty:
        return []
    held_out = shared.loc[shared["arm"] == CONTROL, "passenger_id"].nunique()
    return [
        f"{shared['passenger_id'].nunique():,} members are also in {', '.join(map(repr, shared['cohort'].unique()))}, "
        f"and {held_out:,} of them are held out there. Overlap was allowed, so they may get a coupon all the same."
    ]


def _linked_cohorts(context: WaveContext) -> set[str]:
    """Return the other cohorts that a chain of --same-size-as joins to this one, in either direction."""
    definitions = {name: wave.definition for name, wave in context.saved.latest.items()}
    definitions[context.name] = context.definition
    links = [{name, definition.same_size_as} for name, definition in definitions.items() if definition.same_size_as]
    linked = {context.name}
    for _ in links:
        linked = linked.union(*(link for link in links if link & linked))
    return linked - {context.name}


def _why_not_comparable(context: WaveContext, wave: Wave) -> str | None:
    """Say why keeping the arms of this wave would bias the new one, and what to do. None if it would not."""
    if wave.definition.holdout != context.definition.holdout:
        return f"To compare them, give both the same --holdout, {wave.definition.holdout:g}."
    if min(context.at, context.rule.now) > wave.at:  # Its coupon may have changed who qualifies.
        return f"Its coupons were already out. To compare them, give both the same --at, '{wave.local_time}'."
    return None


def _names(waves: list[Wave]) -> str:
    return " or ".join(dict.fromkeys(repr(wave.name) for wave in waves))

"""Reading a campaign from a file that has a row for each participant, with their arm and outcomes.

A function that takes `warnings` appends its own to that list.
"""

import math
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from ml.cohorts.report import CampaignData, departs_from_plan
from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import parse_numbers
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.sheet import Sheet, count
from ridegraph.jobs.campaign.repeats import outcomes_by_person
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.data.lists import as_labels, find_column, passenger_column

_ANSWERS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_NOTHING = ("", "none", "null", "na", "n/a")  # which a sheet holds as empty cells
_MOST_ARMS = 50
_MOST_KINDS = 50  # different values in a column that describes people, as `client` may, and does not name them


def file_campaign(sheet: Sheet, request: ReportRequest, warnings: list[str]) -> CampaignData:
    """Return the campaign in a file, with one unit for each person and wave.

    A row that names nobody is a person of its own. A person who is in two arms of one wave is left out.

    Raises:
        InputError: A column is missing or holds unusable values, or there are no arms to compare.
    """
    arms, control = _arms(sheet, request)
    waves = require_filled(sheet, find_column(sheet, request.wave, "--wave")) if request.wave else wave_column(sheet)
    if not request.wave and waves is not None and waves[arms == control].nunique() < 2:
        waves = None  # One control group serves all the waves.
    rows = pd.DataFrame({"arm": arms, "wave": 0 if waves is None else waves, "person": _person_ids(sheet)})
    outcomes = read_outcomes(sheet, request.outcomes, warnings)
    segments = {cells.name: _segment(cells) for cells in (find_column(sheet, name, "--by") for name in request.by)}

    unit = _first_rows(rows)
    is_in_two = unit.isin(unit[arms != unit.map(arms)])
    if in_two_arms := unit[is_in_two].nunique():
        problem = f"{sheet.path} puts {in_two_arms:,} people in two arms, as at row {is_in_two.idxmax()}"
        remedy = "If its rows belong to different waves, name that column with --wave."
        if arms[~is_in_two].nunique() < 2 or control not in arms[~is_in_two].unique():
            raise InputError(f"{problem}, which leaves no arms to compare. {remedy}")
        warnings.append(f"{problem}. They were left out. {remedy}")
    outcomes = outcomes_by_person(sheet, outcomes[~is_in_two], unit[~is_in_two], warnings)
    units = rows.loc[outcomes.index].assign(cost=math.nan, finished=True)

    counted = units.loc[outcomes.iloc[:, 0].notna(), "arm"]
    off_plan = plan_warnings(counted, _planned_shares(request.plan, list(arms.unique()))) if request.plan else []
    warnings += off_plan
    by_unit = pd.DataFrame(segments, rows.index).groupby(unit).first().loc[units.index]
    return CampaignData(units, control, outcomes, by_unit, bool(off_plan), in_two_arms)


def wave_column(sheet: Sheet) -> pd.Series | None:
    """Return the column that is headed `wave`, if there is one and every row fills it. It needs no --wave."""
    found = [sheet.cells[i].rename(name) for i, name in enumerate(sheet.headers) if plain_name(name) == "wave"]
    return as_labels(found[0]) if len(found) == 1 and found[0].notna().all() else None


def _first_rows(rows: pd.DataFrame) -> pd.Series:
    """Return, for each row, the number of the first row of the same person and wave."""
    numbers, named = rows.index.to_series(), rows.dropna(subset="person")
    first = numbers[named.index].groupby([named["wave"], named["person"]]).transform("min")
    return first.reindex(rows.index).fillna(numbers).astype("int64").rename(None)


def read_outcomes(sheet: Sheet, names: Sequence[str], warnings: list[str]) -> pd.DataFrame:
    """Return the named columns as numbers, with yes as 1 and no as 0.

    An empty cell counts as 0 in a column that never says 0, and is otherwise unknown.

    Raises:
        InputError: A column is missing or empty, or a cell is neither a number nor yes or no.
    """
    outcomes = {}
    for cells in (find_column(sheet, name, "--outcome") for name in names):
        values = cells.str.lower().map(_ANSWERS).fillna(parse_numbers(cells, decimal_comma=False)).astype("float64")
        if (unread := cells.notna() & values.isna()).any():
            raise InputError(
                f"{sheet.path}, row {unread.idxmax()}, column {cells.name!r}: {cells[unread].iloc[0]!r} is not an "
                "outcome. Write a number, or yes or no."
            )
        if values.isna().all():
            raise InputError(f"{sheet.path}: column {cells.name!r} is empty. Fill it in, or name another --outcome.")
        if empty := values.isna().sum():
            problem = f"{sheet.path}: {cells.name!r} is empty in {empty:,} rows, from row {values.isna().idxmax()}."
            if (values == 0).any():
                warnings.append(f"{problem} They were left out as unknown; write 0 where nothing happened.")
            else:
                warnings.append(f"{problem} They count as 0.")
                values = values.fillna(0.0)
        outcomes[cells.name] = values
    return pd.DataFrame(outcomes)


def require_filled(sheet: Sheet, cells: pd.Series, remedy: str = "Fill it in, or remove the row.") -> pd.Series:
    """Return a column's cells as labels, or raise an `InputError` that names the first empty one and the remedy."""
    if cells.isna().any():
        raise InputError(f"{sheet.path}, row {cells.isna().idxmax()}, column {cells.name!r} is empty. {remedy}")
    return as_labels(cells)


def plan_warnings(arms: pd.Series, shares: Mapping[str, float]) -> list[str]:
    """Return a warning if the participants' arms depart from the planned shares by more than chance, or else none."""
    sizes = arms.value_counts()
    if len(shares) < 2 or not departs_from_plan(sizes, shares):
        return []
    found = "; ".join(
        f"{arm!r} has {sizes.get(arm, 0):,} where {share * len(arms):,.0f} were planned"
        for arm, share in shares.items()
    )
    return [
        f"The arm sizes do not match the plan: {found}. Chance does not explain that, so people were probably lost "
        "from one arm, and the lifts may be biased. There is no verdict until the missing rows are added."
    ]


def _person_ids(sheet: Sheet) -> pd.Series | None:
    """Return the column of passenger ids, or None unless it is beyond doubt.

    The user did not ask for this column, and `id` may be the campaign's, or `client` an app.
    """
    ids = passenger_column(sheet)
    is_sure = ids is not None and (re.search(r".id$", plain_name(str(ids.name))) or ids.nunique() > _MOST_KINDS)
    return ids if is_sure else None


def _arms(sheet: Sheet, request: ReportRequest) -> tuple[pd.Series, str]:
    """Return each row's arm, and the name of the control arm."""
    cells = find_column(sheet, request.arm or "arm", "--arm")
    asked = "control" if request.control is None else request.control.strip()
    if asked.lower() in _NOTHING:
        asked = asked or "(empty)"
        cells = cells.fillna(asked)
    arms = require_filled(sheet, cells, "Fill it in; or, if an empty cell means the control arm, give --control none.")
    names = sorted(arms.unique())
    if not 2 <= len(names) <= _MOST_ARMS:
        raise InputError(
            f"{sheet.path}: column {cells.name!r} holds {count(len(names), 'different value')}, and a "
            f"campaign has 2 to {_MOST_ARMS} arms. Check --arm."
        )
    return arms, arm_named(asked, names, "--control")


def arm_named(asked: str, arms: list[str], flag: str) -> str:
    """Return the arm that an option names, whatever its case, or raise an `InputError` that lists the arms."""
    found = [asked] if asked in arms else [arm for arm in arms if arm.casefold() == asked.casefold()]
    if len(found) != 1:
        raise InputError(f"The file has no arm {asked!r}. Give {flag} one of {', '.join(map(repr, arms))}.")
    return found[0]


def _planned_shares(plan: Mapping[str, float], arms: list[str]) -> dict[str, float]:
    """Return the planned share of every arm. Those that the plan does not name divide the rest equally."""
    shares = {arm_named(arm, arms, "--plan"): share for arm, share in plan.items()}
    unnamed, total = [arm for arm in arms if arm not in shares], sum(shares.values())
    if not all(share > 0 for share in shares.values()) or not (total < 1 if unnamed else abs(total - 1) < 0.02):
        raise InputError("The shares of --plan must be above 0 and add up to 1, as in --plan control=0.1.")
    if unnamed:
        return shares | dict.fromkeys(unnamed, (1 - total) / len(unnamed))
    return {arm: share / total for arm, share in shares.items()}


def _segment(cells: pd.Series) -> pd.Series:
    """Return a breakdown's column as numbers if all its values are numbers without leading zeros, or else as labels."""
    numbers = parse_numbers(cells, decimal_comma=False)
    is_label = numbers.count() < cells.count() or cells.str.fullmatch(r"0[0-9]+").any() or not cells.count()
    return as_labels(cells) if is_label else numbers

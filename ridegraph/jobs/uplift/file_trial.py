"""Reading a trial from a file that has a row for each person: their arm, their outcome, and any attributes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ml.uplift.bins import AttributeBins
from ml.uplift.screening import late_columns
from ml.uplift.trial import Trial
from ridegraph.errors import InputError
from ridegraph.ingest.fields.contact_columns import holds_contacts
from ridegraph.ingest.fields.numbers.spellings import parse_numbers
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.jobs.campaign.outcome_file import arm_named, file_campaign
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.data.lists import as_labels, find_column, read_whole
from ridegraph.jobs.uplift.request import FoundTrial, UpliftRequest

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z]I[dD]$|^(Unnamed: 0|index|)$")
_FACTS: dict[str, Any] = {
    "source": "file",
    "horizon": None,
    "coupons": [],
    "inputs": {"intent": None, "rating": None},
    "directions": [],
    "tried": {},
}
_MOSTLY = 0.95  # of a column's filled cells must be numbers, or it holds labels


def file_trial(request: UpliftRequest) -> FoundTrial:
    """Return the control arm and one treated arm of the request's file, as `campaign report` would read them.

    Every other column is an attribute, unless it names people or seems to have been recorded after the treatment.

    Raises:
        InputError: The file cannot be read, or the options do not fit it.
    """
    assert request.file and request.outcome
    sheet = read_whole(request.file, request.encoding)
    warnings = list(sheet.warnings)
    report = ReportRequest(request.file, arm=request.arm, control=request.control, outcomes=[request.outcome])
    campaign = file_campaign(sheet, report, warnings)
    outcome = campaign.outcomes.iloc[:, 0]
    treatment = _treatment(request, sorted(set(campaign.units["arm"]) - {campaign.control}))
    units = campaign.units[campaign.units["arm"].isin([campaign.control, treatment]) & outcome.notna()]
    units = units[units.groupby("wave")["arm"].transform("nunique") == 2]
    if units.empty:
        raise InputError(f"No wave of {sheet.path} has outcomes for both {treatment!r} and {campaign.control!r}.")

    used = {find_column(sheet, request.arm or "arm", "--arm").name, outcome.name}
    used |= {find_column(sheet, name, "--ignore").name for name in request.ignore}
    attributes, left_out = _attributes(sheet, units.index, used)
    people = units["person"].astype("str").fillna("row " + units.index.to_series().astype("str"))
    waves, is_treated = pd.factorize(units["wave"])[0], (units["arm"] == treatment).to_numpy()
    trial = Trial(attributes, is_treated, outcome[units.index].to_numpy(), waves, pd.factorize(people)[0])
    late = late_columns(trial)
    warnings += [f"Column {name!r} was left out, because {why}." for name, why in left_out.items()]
    warnings += [
        f"Column {name!r} was left out, because {why}, so it may follow the offer." for name, why in late.items()
    ]
    if sum("arms" in why for why in late.values()) > max(attributes.shape[1] / 2, 3):
        raise InputError(
            f"Most columns of {sheet.path} differ between the arms, so the arms do not seem to have been drawn at "
            "random, and no effect can be learned. If those columns were recorded afterwards, give each to --ignore."
        )
    trial = replace(trial, attributes=attributes.drop(columns=list(late)))
    return FoundTrial(trial, str(outcome.name), _FACTS, left_out | late, warnings)


def file_attributes(sheet: Sheet, bins: AttributeBins) -> pd.DataFrame:
    """Return the columns of a file that a model reads, each as numbers or labels as it was in training.

    Raises:
        InputError: A column is missing, or holds text where the model learned from numbers.
    """
    headers, numeric, columns = set(map(plain_name, sheet.headers)), bins.numeric, {}
    if missing := [name for name in bins.names if plain_name(name) not in headers]:
        raise InputError(
            f"{sheet.path} lacks {', '.join(map(repr, missing[:10]))}, which the model learned from. Add them, or "
            "train again with --ignore for each."
        )
    for name in bins.names:
        cells = find_column(sheet, name, "the file")
        columns[name] = _numbers(sheet, cells) if name in numeric else as_labels(cells)
        if columns[name].count() < _MOSTLY * cells.count():
            row = (cells.notna() & columns[name].isna()).idxmax()
            raise InputError(
                f"{sheet.path}, row {row}, column {cells.name!r}: {cells[row]!r} is not a number. Correct it."
            )
    return pd.DataFrame(columns, sheet.cells.index)


def _treatment(request: UpliftRequest, arms: list[str]) -> str:
    if request.treatment is not None:
        return arm_named(request.treatment.strip(), arms, "--treatment")
    if len(arms) > 1:
        raise InputError(
            f"{request.file} has several treated arms. Give --treatment one of {', '.join(map(repr, arms))}."
        )
    return arms[0]


def _attributes(sheet: Sheet, rows: pd.Index, used: set[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return these rows of the columns that describe people, and why each column that names them was left out."""
    attributes, left_out = {}, {}
    for position, name in enumerate(sheet.headers):
        if name in used or plain_name(name) == "wave":
            continue
        if name in attributes:
            raise InputError(f"{sheet.path} has two columns named {name!r}. Rename or remove one.")
        cells = sheet.cells[position]
        numbers = _numbers(sheet, cells)
        if _ID.search(name) or (len(cells) > 1 and (np.diff(numbers) == 1).all()):
            left_out[name] = "it is an id"
        elif holds_contacts("passengers", plain_name(name), cells):
            left_out[name] = "it holds contact details"
        else:
            attributes[name] = numbers if numbers.count() >= _MOSTLY * cells.count() else as_labels(cells)
    return pd.DataFrame(attributes, sheet.cells.index).loc[rows], left_out


def _numbers(sheet: Sheet, cells: pd.Series) -> pd.Series:
    return parse_numbers(cells, decimal_comma=sheet.separator == ";").astype("float64")

"""One outcome for each person and wave, from a file that may give a person several rows."""

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import Sheet


def outcomes_by_person(sheet: Sheet, outcomes: pd.DataFrame, person: pd.Series, warnings: list[str]) -> pd.DataFrame:
    """Combine the rows that share a value of `person`, which becomes the index, and add to `warnings` if any do.

    A yes in any row is a yes. A number that is the same in all of each person's rows has been repeated, as by a join,
    and counts once. Other numbers are those of single events, such as fares, and are added up.

    Raises:
        InputError: A number that must be added up is in a row that is an exact copy of another.
    """
    rows = outcomes.groupby(person)
    combined = rows.max()
    if not (repeats := len(outcomes) - len(combined)):
        return combined
    message = f"{sheet.path}: {repeats:,} rows repeat a passenger, who counts once in each wave."
    varies = (rows.min() < combined).any()
    for name, values in outcomes.items():
        if values.dropna().isin([0, 1]).all():
            continue
        if varies[name]:
            _refuse_copies(sheet, values)
            combined[name] = rows[name].sum(min_count=1)
            message += f" Their {name!r} was added up."
        else:
            message += f" Their {name!r} is the same in each row, and was taken once."
    warnings.append(message)
    return combined


def _refuse_copies(sheet: Sheet, values: pd.Series) -> None:
    """Refuse rows that are alike in every cell: they may be two events or one, and a sum depends on which."""
    copies = sheet.cells.loc[values.index].duplicated() & (values.fillna(0) != 0)
    if copies.any():
        raise InputError(
            f"{sheet.path}, row {copies.idxmax()} is the same as an earlier row, so it is unclear whether its "
            f"{values.name!r} counts again. Remove such copies, or add a column that tells them apart, such as ride_id."
        )

"""Reading ratings, and bringing them to the scale of 1 to 5.

A column that looks like another scale is refused until the user gives that scale.
"""

import re

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import parse_decimals
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.sheet import as_text

Scale = tuple[float, float]  # the worst and the best rating
_STARS: Scale = (1, 5)
_UNRATED = r"(?i)\p{Pd}+|(?:un|not[ _]?)rated|no[ _]rating"
_ENOUGH = 20  # ratings, to tell something from the values that are absent


def parse_scale(text: str) -> Scale:
    """Read the value of --rating-scale, such as 0-100, or 10 for 1-10. Raise an `InputError` if it is no scale."""
    found = re.fullmatch(r"(?:(-?[0-9]+)\s*(?:-|to|\.\.|:)\s*)?([0-9]+)", str(text).strip())
    if not found or int(found[1] or 1) >= int(found[2]):
        raise InputError(
            f"--rating-scale {text!r} is not a scale. Give its worst and best rating, as in 1-10 or 0-100."
        )
    return float(found[1] or 1), float(found[2])


def read_ratings(typed: TypedSheet, *, scale_is_given: bool) -> None:
    """Store the ratings as 1 to 5 stars, from the scale that the rules hold for their column.

    Cells such as "4 stars", "4/5" and "★★★★☆" are read too. On a scale that begins above 0, a 0 means unrated.

    Args:
        typed: A sheet that has a rating field.
        scale_is_given: Whether the scale came with this file, not with an earlier one.

    Raises:
        InputError: The ratings seem to be on another scale.
    """
    scale = typed.rules.scales.get(plain_name(typed.header("rating")))
    low, high = scale or _STARS
    text = typed.cells("rating")
    values = parse_decimals(text)
    if (words := text.notna() & values.isna()).any():
        text = as_text(text)
        text = text.mask(text.str.fullmatch(_UNRATED))
        bare = text[words].str.replace(rf"(?i)\s*(?:stars?|★|\*|(?:/|of|out of)\s*{high:g})$", "", regex=True)
        values[words] = parse_decimals(bare).fillna(text[words].str.count("★").where(text[words].str.fullmatch("★+☆*")))
    unrated = (values == 0) & (low > 0)
    typed.remark("rating", unrated, "took {rating} of 0 as unrated")
    given = text.notna() & ~unrated
    _check_scale(typed, values[given], scale, has_zeros=unrated.any())
    if high > 5 and values[given].count() >= _ENOUGH and values.max() <= 5 and not scale_is_given:
        raise InputError(
            f"{typed.sheet.path}: no rating in {typed.header('rating')!r} is above 5, but earlier files were on a "
            f"scale of {low:g} to {high:g}. Say which this one is on, with --rating-scale 1-5 or {low:g}-{high:g}."
        )
    stars = (1 + (values - low) * 4 / (high - low)).round(6) if (low, high) != _STARS else values
    typed.put("rating", stars.where(values.between(low, high)), f"is not a rating from {low:g} to {high:g}", given)


def _check_scale(typed: TypedSheet, values: pd.Series, scale: Scale | None, *, has_zeros: bool) -> None:
    """Raise an `InputError` if several ratings do not fit the scale.

    A lone odd value is a slip, and a negative one usually stands for unrated.
    """
    low, high = scale or _STARS
    several = min(max(1, 0.05 * len(values)), len(values) / 2)
    is_thumbs = scale is None and values.max() == 1 and (has_zeros or values.min() < 0) and len(values) >= _ENOUGH
    odd = {
        f"above {high:g}": values > high,
        f"between 0 and {low:g}": values.between(0, low, inclusive="neither"),
        "not numbers": values.isna() & (values.isna().mean() > 0.5) & (len(values) > 1),
        "never above 1, like thumbs up and down": (values == 1) & is_thumbs,
    }
    for how, rows in odd.items():
        if rows.sum() > several:
            raise InputError(
                f"{typed.where('rating', rows)}: {typed.text('rating')[rows.idxmax()][:40]!r} and {rows.sum() - 1:,} "
                f"more ratings are {how}, which is not a scale of {low:g} to {high:g}. Give the scale, as in "
                "--rating-scale 1-10; or convert the column, or leave it out with --ignore."
            )

"""How simulated passengers respond to a coupon. A city ignores coupons until `simulate_coupons` sends some."""

import json
import os
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from ridegraph.errors import InputError
from ridegraph.simulate.city import MARKER, RESPONSES
from ridegraph.simulate.world import numbered

# By plan: the chance that a coupon brings out a typical passenger who would not have ridden, and the chance that it
# puts off one who would have.
PERSUADED = {"basic": 0.3, "plus": 0.08, "business": 0.02}
PUT_OFF = {"basic": 0.02, "plus": 0.1, "business": 0.4}
LAPSED_DAYS, LAPSED_FACTOR = 28, 0.25  # someone who has not ridden for so long is that much harder to persuade
_TIMES = ["requested_at", "start_at", "end_at"]


def simulate_coupons(
    folder: str | os.PathLike[str], recipients: Iterable[str], *, at: str | datetime, hours: float = 36
) -> pd.DataFrame:
    """Send a coupon to some passengers of a simulated city, and change its `rides.csv` to what they then do.

    Each passenger is `sure` (rides anyway), `lost` (does not ride either way), `persuadable` (takes one ride, only with
    the coupon) or `put_off` (cancels their rides, only with it). The truth is also added to `responses.csv`.

    Args:
        folder: The folder that `simulate_city` wrote.
        recipients: The ids of those who get the coupon.
        at: When it goes out.
        hours: How long it works.

    Returns:
        For every passenger, their `passenger_id`, their `response`, the `extra_rides` that a coupon adds or would have
        added, and whether it was `sent`. Who responds how does not depend on the recipients.

    Raises:
        InputError: The folder holds no simulated city, a recipient is not its passenger, or the hours lie outside its
            days or do not follow those of its last coupon.

    Examples:
        >>> truth = simulate_coupons("city", city.recipients("trial")["passenger_id"], at="2025-05-12")
        >>> truth.query("sent")["extra_rides"].sum()
    """
    folder = Path(folder)
    if not (folder / MARKER).exists():
        raise InputError(f"{folder} holds no simulated city. Write one first, with `ridegraph simulate`.")
    facts = json.loads((folder / MARKER).read_bytes())
    rides = pd.read_csv(folder / "rides.csv", dtype="str")
    requested = pd.to_datetime(rides["requested_at"])
    start, end = _hours(at, hours, requested, facts.get("coupons_until"))
    plans = pd.read_csv(folder / "passengers.csv", dtype="str").set_index("passenger_id")["plan"]
    sent = pd.Index(list(recipients), dtype="str")
    if len(unknown := sent.difference(plans.index)):
        raise InputError(f"{len(unknown):,} recipients, such as {unknown[0][:60]!r}, are not passengers of {folder}.")

    is_done = rides["status"] == "completed"
    is_during = is_done & requested.between(start, end, inclusive="left")
    is_recent = is_done & requested.between(start - pd.Timedelta(days=LAPSED_DAYS), start, inclusive="left")
    anyway = rides.loc[is_during, "passenger_id"].value_counts().reindex(plans.index, fill_value=0)
    ease = np.where(plans.index.isin(rides.loc[is_recent, "passenger_id"]), 1, LAPSED_FACTOR)
    ease *= plans.index.isin(rides.loc[is_done, "passenger_id"])  # an extra ride repeats one of their own
    random = np.random.default_rng([facts["seed"], int(start.timestamp())])
    truth = _responses(random, np.random.default_rng([facts["seed"], 1]), plans, anyway, ease)
    truth["sent"] = truth["passenger_id"].isin(sent)

    moved = truth[truth["sent"]].set_index("passenger_id")["extra_rides"]
    added = _extra_rides(random, rides[is_done & rides["passenger_id"].isin(moved.index[moved > 0])], start, end)
    is_dropped = is_during & rides["passenger_id"].isin(moved.index[moved < 0])
    rides.loc[is_dropped, ["end_at", "rating", "rated_at", "fare", "discount"]] = None
    rides.loc[is_dropped, "status"] = "cancelled"
    earlier = [pd.read_csv(folder / RESPONSES, dtype="str")] if "coupons_until" in facts else []
    texts = {
        "rides.csv": pd.concat([rides, added]).sort_values("start_at", kind="stable"),
        RESPONSES: pd.concat([*earlier, truth.assign(at=str(start))]),
    }
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, table in texts.items():
            table.to_csv(Path(scratch, name), index=False, lineterminator="\n")
        Path(scratch, MARKER).write_text(json.dumps(facts | {"coupons_until": str(end)}, indent=2), encoding="utf-8")
        for name in (*texts, MARKER):
            Path(scratch, name).replace(folder / name)
    return truth


def _hours(
    at: str | datetime, hours: float, requested: pd.Series, taken_until: str | None
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return when a coupon begins and ends, or raise an `InputError` if the city has no room for it."""
    try:
        start = pd.Timestamp(at).tz_localize(None).ceil("s")
    except ValueError:
        raise InputError(f"--at {at!r} is not a time. Write it like '2025-05-12 08:00'.") from None
    first, last = requested.min(), requested.max()
    if not (first <= start < last and 0.1 <= hours <= (last - start) / pd.Timedelta(hours=1)):
        raise InputError(f"The city's rides run from {first} to {last}. Give an --at and --hours that lie within them.")
    if taken_until and start < pd.Timestamp(taken_until):
        raise InputError(f"The city's last coupon works until {taken_until}. Give an --at from then on.")
    return start, start + pd.Timedelta(hours=hours)


def _responses(
    random: Generator, lasting: Generator, plans: pd.Series, anyway: pd.Series, ease: np.ndarray
) -> pd.DataFrame:
    """Draw how each passenger would respond.

    Args:
        random: Gives this coupon's luck.
        lasting: Gives each passenger's hidden taste for discounts, which is the same for every coupon.
        plans: Each passenger's plan, by id.
        anyway: The rides that each takes with no coupon.
        ease: The factor on each one's chance of being persuaded.
    """
    taste, luck, rides = lasting.normal(0, 0.5, len(plans)), random.random(len(plans)), anyway.to_numpy()
    is_persuaded = (rides == 0) & (luck < ease * expit(logit(plans.map(PERSUADED).to_numpy(float)) + taste))
    is_put_off = (rides > 0) & (luck < expit(logit(plans.map(PUT_OFF).to_numpy(float)) - taste))
    response = np.select([is_persuaded, is_put_off, rides > 0], ["persuadable", "put_off", "sure"], "lost")
    extra = is_persuaded - rides * is_put_off
    return pd.DataFrame({"passenger_id": plans.index, "response": response, "extra_rides": extra})


def _extra_rides(random: Generator, theirs: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Return one more ride for each passenger: a trip of their own again, unrated, at any time between the two."""
    rides = theirs.sample(frac=1, random_state=random).drop_duplicates("passenger_id").reset_index(drop=True)
    seconds = random.integers((end - start).total_seconds(), size=len(rides))
    shift = start + pd.to_timedelta(seconds, unit="s") - pd.to_datetime(rides["requested_at"])
    times = {name: (pd.to_datetime(rides[name]) + shift).dt.strftime("%Y-%m-%d %H:%M:%S") for name in _TIMES}
    return rides.assign(ride_id=numbered(f"c{start:%m%d%H%M}-", len(rides)), rating=None, rated_at=None, **times)

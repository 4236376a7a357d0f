"""What the page of a driver, a passenger, a spot or a ride opens on: a sentence and its scores."""

from collections.abc import Callable, Mapping
from html import escape

import pandas as pd
import streamlit as st

from app import address
from app.tables import figures
from app.text import aside, counted, lead, note
from ridegraph.views import network
from ridegraph.views.entities import history, standing
from ridegraph.views.insights.retention import HORIZON
from ridegraph.views.snapshot import Snapshot


def _driver(snapshot: Snapshot, identity: str, requests: pd.DataFrame) -> None:
    scores = _person("driver", identity, requests)
    row = standing.on_the_scorecard(snapshot, identity)
    if row is None or pd.isna(row["adjusted"]):
        figures(scores)
        return
    figures(scores | {"Adjusted rating": f"{row['adjusted']:.2f}"})
    verdict = "too close to the mean to tell" if row["standing"] == "not clear" else row["standing"]
    words = (
        f"On the scorecard: {verdict}. Over the last 365 days, an average passenger would give "
        f"{row['adjusted_low']:.2f} to {row['adjusted_high']:.2f} stars. The mean of all is {row['mean_of_all']:.2f}."
    )
    note(words, "warning" if row["standing"] == "below average" else "info")
    if snapshot.run and snapshot.run.predicts:
        address.link("Whom to call about this driver's rides", address.to("rides", driver=identity, days=30))


def _passenger(snapshot: Snapshot, identity: str, requests: pd.DataFrame) -> None:
    scores = _person("passenger", identity, requests)
    if (risk := standing.risk_of_leaving(snapshot, identity)) is not None:
        scores[f"Chance of no ride in {HORIZON} days"] = (
            f"{risk['leave_probability']:.0%}" if risk["leave_probability"] >= 0.005 else "Under 1%"
        )
        if pd.notna(risk["spend_at_risk"]):
            scores["Spend at risk"] = f"{risk['spend_at_risk']:,.0f}"
    figures(scores)
    if standing.has_opted_out(snapshot, identity):
        note("They have opted out, so they get no coupon and no call.", "warning")
    if len(waves := standing.cohorts_of(snapshot, identity)):
        listed = (f"{wave.cohort} (wave {wave.wave}, {wave.arm})" for wave in waves.tail(10).itertuples())
        aside(f"In cohorts: {', '.join(listed)}.")


def _person(entity: str, identity: str, requests: pd.DataFrame) -> dict[str, str]:
    """Write the opening sentence, and return the scores that drivers and passengers both have."""
    total = history.totals(requests, f"{entity}_id").reindex([identity]).fillna({"rides": 0, "ratings": 0}).iloc[0]
    first, last = (f"{day.day} {day:%B %Y}" for day in requests["start_at"].agg(["min", "max"]))
    failed = int((~requests["rode"]).sum())
    words = f"{entity.title()} {identity} has {counted(int(total['rides']), 'ride')}"
    words += f" and {counted(failed, 'request')} that became no ride" if failed else ""
    lead(f"{words}, on {last}." if first == last else f"{words}, from {first} to {last}.")
    scores = {"Ratings given" if entity == "passenger" else "Ratings": f"{total['ratings']:,.0f}"}
    return scores | _stars({"Mean rating": total["mean_rating"], "Mean predicted": requests["predicted_rating"].mean()})


def _spot(snapshot: Snapshot, identity: str, requests: pd.DataFrame) -> None:
    place = network.spot_places(snapshot).loc[identity]
    lead(
        f"{place['name']}. This spot covers {place['km2']:,.{2 if place['km2'] < 10 else 0}f} km² during those hours "
        f"of every day. Its id is {identity}."
    )
    row = network.spots(snapshot, 0, 24).set_index("spot").reindex([identity]).iloc[0]
    counts = row[["pickups", "drop_offs"]].astype(float).fillna(0)
    failed = (~requests["rode"] & (requests["from_spot"] == identity)).sum()
    scores = {"Pickups": f"{counts['pickups']:,.0f}", "Drop-offs": f"{counts['drop_offs']:,.0f}"}
    scores["Requests with no ride"] = f"{failed:,}"
    figures(scores | _stars({"Mean rating": row["mean_rating"], "Mean predicted": row["predicted_rating"]}))
    aside("Ratings and requests are of those that began here.")


def _ride(snapshot: Snapshot, identity: str, seats: pd.DataFrame) -> None:
    names = network.spot_places(snapshot)["area"]
    for _, seat in seats.iloc[::-1].iterrows():
        who = _named("passenger", seat["passenger_id"]) if pd.notna(seat["passenger_id"]) else "someone"
        words = f"On {seat['start_at']:%A %d %B %Y at %H:%M}, {who} {'rode' if seat['rode'] else 'asked for a ride'}"
        words += f" with {_named('driver', seat['driver_id'])}" if pd.notna(seat["driver_id"]) else ""
        for end in ("from", "to"):
            if pd.notna(spot := seat[f"{end}_spot"]):
                words += f" {end} {address.anchor(names[spot], address.to('spot', id=spot))}"
        status = f" ({escape(seat['status'])})" if pd.notna(seat["status"]) else ""
        st.html(f'<p class="lead">{words}{"" if seat["rode"] else f", and got none{status}"}.</p>')
        scores = {"Rating": f"{seat['rating']:g}" if pd.notna(seat["rating"]) else "None"} if seat["rode"] else {}
        scores |= _stars({"Predicted rating": seat["predicted_rating"]})
        if pd.notna(seat["unhappy_probability"]):
            scores["Predicted chance unhappy"] = f"{seat['unhappy_probability']:.1%}"
        figures(scores | ({"Fare": f"{seat['fare']:,.2f}"} if pd.notna(seat["fare"]) else {}))
    aside(f"The ride's id is {identity}.")
    if seats["predicted_rating"].count():
        with st.spinner("Finding reasons"):
            reasons = standing.reasons(snapshot, identity)
        for row in reasons.fillna("").itertuples():
            whose = f" for {row.passenger_id}" if len(reasons) > 1 else ""
            words = f"What lowers the prediction{whose}: {row.reasons or 'nothing stands out'}."
            note(words + (f" Check first: {row.flag}." if row.flag else ""))
        address.link("Change its factors, and see what the model predicts", address.to("factors", ride=identity))


def _named(entity: str, identity: str) -> str:
    return f"{entity} {address.anchor(identity, address.to(entity, id=identity))}"


def _stars(ratings: Mapping[str, float]) -> dict[str, str]:
    return {label: f"{stars:.2f}" for label, stars in ratings.items() if pd.notna(stars)}


SUMMARIES: dict[str, Callable[[Snapshot, str, pd.DataFrame], None]] = {
    "driver": _driver,
    "passenger": _passenger,
    "spot": _spot,
    "ride": _ride,
}

"""Network: the spots on a map, and any driver, passenger or spot with those around it."""

import numpy as np
import pandas as pd
import pydeck
import streamlit as st
from plotly.colors import hex_to_rgb

from app import charts, pickers
from app.tables import table
from app.text import aside, counted, lead, note
from ridegraph.views import network
from ridegraph.views.snapshot import Snapshot

_MEASURES = {"visits": "Visits", "unserved": "Unserved requests", "predicted_rating": "Predicted rating"}
_MOST_SPOTS = 4000


def show(snapshot: Snapshot) -> None:
    """Draw the Network page."""
    answer = st.container()
    hours_box, measure_box, streets_box = st.columns([5, 5, 2], gap="large", vertical_alignment="bottom")
    first, last = hours_box.slider("Time of day", 0, 24, (0, 24), format="%02d:00")
    start = "visits" if snapshot.status.rides else "unserved"
    measure = measure_box.segmented_control(
        "Colour by", list(_MEASURES), default=start, format_func=_MEASURES.__getitem__, required=True
    )
    streets = streets_box.toggle("Streets", True, help="Your browser fetches them from CARTO. Spots show without them.")
    first, last = min(first, 23), min(max(last, first + 1), 24)  # at least one hour
    spots = network.spots(snapshot, first, last)
    with answer:
        lead(_answer(spots, str(measure), first, last))
    if len(spots):
        _map(spots, str(measure), network.spots(snapshot, 0, 24), streets=streets)
        with st.expander("As a table"):
            table(spots, "spots")
    _look_up(snapshot)


def _answer(spots: pd.DataFrame, measure: str, first: int, last: int) -> str:
    when = "Over the whole day" if last - first == 24 else f"From {first:02}:00 to {last:02}:00"
    if spots.empty:
        return f"{when}, nobody asked for a ride. Widen the time of day."
    words = f"{when}, there were {counted(spots['pickups'].sum(), 'passenger pickup')} at {counted(len(spots), 'spot')}"
    words += f", and {counted(spots['unserved'].sum(), 'unserved request')}."
    if measure != "predicted_rating":
        top = spots.loc[spots[measure].idxmax()]
        most = f" Spot {top['spot']} had the most {_MEASURES[measure].lower()}: {top[measure]:,}."
        return words + most if top[measure] else words
    usual = spots[spots["pickups"] >= spots["pickups"].median()].dropna(subset=measure)
    if usual.empty:
        return f"{words} No ratings are predicted yet: train a model on the Runs page."
    top = usual.loc[usual[measure].idxmin()]
    lowest = f"rides from {top['spot']} are predicted lowest, at {top[measure]:.2f} stars"
    return f"{words} Among the busier spots, {lowest}."


def _map(spots: pd.DataFrame, measure: str, city: pd.DataFrame, *, streets: bool) -> None:
    """Draw the spots, coloured by `measure`. `city` holds the whole day's spots, so that the view stays still."""
    values, sampled = spots[measure], len(spots) > _MOST_SPOTS
    low, high = values.quantile([0.02, 0.98])
    low, high = (high, low) if measure == "predicted_rating" else (low, max(high, low + 1))  # red is what needs a look
    heat = ((values - low) / ((high - low) or 1)).clip(0, 1)
    stops = np.array([hex_to_rgb(colour) for colour in charts.SCALE])
    position, steps = heat.fillna(0), np.linspace(0, 1, len(stops))
    colours = {band: np.interp(position, steps, stops[:, i]).round() for i, band in enumerate("rgb")}
    used = spots["visits"] + spots["unserved"]
    points = spots[["spot", "hours", "visits", "unserved"]].assign(
        **colours,
        lat=spots["lat"].round(5),
        lon=spots["lon"].round(5),
        size=(np.sqrt(used / used.quantile(0.98)).clip(0.4, 1.5) * np.clip(200 / np.sqrt(len(spots)), 3, 10)).round(1),
        stars=spots["predicted_rating"].astype(float).round(2).astype("str").fillna("none"),
    )
    points.loc[heat.isna(), ["r", "g", "b"]] = 150
    if sampled:
        points = points.sample(_MOST_SPOTS, random_state=0)
    layer = pydeck.Layer(
        "ScatterplotLayer",
        points.loc[heat[points.index].fillna(-1).sort_values().index],
        id="spots",
        get_position=["lon", "lat"],
        get_fill_color="[r, g, b, 200]",
        get_radius="size",
        radius_units=pydeck.types.String("pixels"),
        pickable=True,
    )
    tip = "{spot}, {hours}\n{visits} visits, {unserved} unserved\nPredicted rating: {stars}"
    deck = pydeck.Deck(
        [layer],
        initial_view_state=_view(city),
        map_style=None,
        map_provider="carto" if streets else None,
        tooltip={"text": tip},
    )
    st.pydeck_chart(deck, height=480, on_select=_picked, key="map")
    if values.count():
        digits = 2 if measure == "predicted_rating" else 0
        ramp = f'<span class="ramp" style="background: linear-gradient(90deg, {", ".join(charts.SCALE)})"></span>'
        st.html(f'<p class="aside">{_MEASURES[measure]}: {low:,.{digits}f} {ramp} {high:,.{digits}f}</p>')
    some = f"A random {_MOST_SPOTS:,} of the {len(spots):,} spots are drawn; the table has them all. "
    legend = "A spot is an area during a span of the day, drawn larger the busier it is. Click one to look it up."
    aside(some + legend if sampled else legend)


def _view(city: pd.DataFrame) -> pydeck.ViewState:
    """Return the centre and zoom that fit all but the outermost spots."""
    if city["lon"].abs().median() > 170:  # it may lie on both sides of longitude 180
        city = city.assign(lon=city["lon"] % 360)
    low, high = city[["lat", "lon"]].quantile([0.01, 0.99]).to_numpy()
    (lat, lon), span = (low + high) / 2, high - low
    degrees = max(span[0] / np.cos(np.radians(lat)), span[1] / 2, 0.01)
    return pydeck.ViewState(latitude=lat, longitude=lon, zoom=np.log2(290 / degrees))


def _picked() -> None:
    """Put the spot that was clicked on the map into the look-up boxes below it."""
    for point in st.session_state["map"].selection.objects.get("spots", []):
        st.session_state.update({"looked up": "spot", "looked up spot": point["spot"]})


def _look_up(snapshot: Snapshot) -> None:
    st.subheader("Look someone up")
    with st.container(horizontal=True, width=720):
        entity = pickers.entity(snapshot, "Among", "looked up")
        identity = pickers.identity("Id", network.busiest(snapshot, entity), f"looked up {entity}", first=True)
    if not identity:
        return
    requests = network.history(snapshot, entity, identity)
    if requests.empty:
        note(f"No request has the {entity} {identity}. Check the id; it is case-sensitive.", "warning")
        return
    rides, rated = requests[requests["is_ride"]], requests["rating"].dropna()
    words = f"{entity.title()} {identity} has {counted(rides['ride_id'].nunique(), 'ride')} and "
    words += f"{counted(len(requests) - len(rides), 'unserved request')}, "
    words += f"the latest on {requests['start_at'].max():%d %B %Y}."
    lead(words + (f" The mean of {counted(len(rated), 'rating')} is {rated.mean():.2f}." if len(rated) else ""))
    if len(edges := network.neighbourhood(requests, entity, identity)):
        charts.network(edges, key="neighbourhood", centre=(entity, identity))
        aside("Those met most often. A thicker line is more of these rides together.")
    table(requests.drop(columns=["is_ride", f"{entity}_id"], errors="ignore").dropna(axis=1, how="all"), "history")

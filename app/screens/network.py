"""Network: the spots and unmet demand on a map, and the busiest drivers and passengers."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, maps
from app.address import bound
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph.views import network
from ridegraph.views.entities import history
from ridegraph.views.snapshot import Snapshot

_MEASURES = {"visits": "Visits", "unserved": "Unserved demand", "predicted_rating": "Predicted rating"}
_MOST_SPOTS = 4000
_BUSIEST = 100
_WIDEST_INTERVAL = 0.3  # of a rate that is given a colour


def show(snapshot: Snapshot) -> None:
    """Draw the Network page."""
    answer = st.container()
    controls = st.container(horizontal=True, gap="large", vertical_alignment="bottom")
    first, last = controls.slider("Time of day", 0, 24, (0, 24), format="%02d:00", width=320, **bound("hours"))
    start = "visits" if len(network.spots(snapshot, 0, 24)) else "unserved"
    measure = controls.segmented_control(
        "Colour by", list(_MEASURES), default=start, format_func=_MEASURES.__getitem__, required=True, **bound("colour")
    )
    with controls:
        streets = maps.streets_toggle()
    first, last = min(first, 23), min(max(last, first + 1), 24)  # at least one hour
    when = "Over the whole day" if last - first == 24 else f"From {first:02}:00 to {last:02}:00"
    with explained():
        if measure == "unserved":
            words = _unserved(snapshot, first, last, streets=streets)
        else:
            words = _spots(snapshot, str(measure), first, last, streets=streets)
        with answer:
            lead(f"{when}, {words}")
    _busiest(snapshot)


def _spots(snapshot: Snapshot, measure: str, first: int, last: int, *, streets: bool) -> str:
    """Draw the spots, coloured by `measure`, and return what they show."""
    spots = network.spots(snapshot, first, last)
    if not spots["pickups"].any():
        return "no ride began. Widen the time of day."
    is_rating = measure == "predicted_rating"
    values = spots[measure] if is_rating else np.log10(spots["visits_per_km2_hour"])
    low, high = values.quantile([0.98, 0.02] if is_rating else [0.02, 0.98])  # red is what needs a look
    points = spots[["spot", "spot_name", "visits", "lat", "lon"]].assign(
        heat=(values - low) / ((high - low) or 1),
        size=np.sqrt(spots["visits"] / spots["visits"].quantile(0.98)).clip(0.4, 1.5)
        * np.clip(200 / np.sqrt(len(spots)), 3, 10),
        stars=spots["predicted_rating"].astype(float).round(2).astype("str").fillna("none"),
    )
    points = points.sample(min(len(points), _MOST_SPOTS), random_state=0).sort_values("heat", na_position="first")
    tip = "{spot_name}\n{visits} visits\nPredicted rating: {stars}"
    maps.draw(points, tip, maps.view_of(network.spots(snapshot, 0, 24)), streets=streets, key="map")
    if not is_rating:
        ends = (f"{10**end:,.0f}" if end >= 1 else f"{10**end:.2g}" for end in (low, high))
        maps.legend("Visits for each km² and hour of the day, on a log scale", *ends)
    elif values.count():
        maps.legend("Predicted rating", f"{low:.2f}", f"{high:.2f}")
    some = f"A random {_MOST_SPOTS:,} of the {len(spots):,} spots are drawn; the table has them all. "
    aside(
        f"{some if len(points) < len(spots) else ''}A spot is a patch of the city during a span of the day. Busy "
        "places have many small ones. Click one to open its page."
    )
    with st.expander("As a table"):
        table(spots, "spots")

    pickups, used = spots["pickups"].sum(), (spots["pickups"] > 0).sum()
    words = f"there were {counted(pickups, 'passenger pickup')} at {counted(used, 'spot')}."
    if not is_rating:
        area, pickups = network.busiest_area(snapshot, first, last)
        return f"{words} The most were in {area}: {pickups:,}."
    usual = spots[spots["pickups"] >= spots["pickups"].median()].dropna(subset=measure)
    if usual.empty:
        return f"{words} No ratings are predicted yet: train a model on the Runs page."
    top = usual.loc[usual[measure].idxmin()]
    lowest = f"rides from {top['spot_name']} are predicted lowest, at {top[measure]:.2f} stars"
    return f"{words} Among the busier spots, {lowest}."


def _unserved(snapshot: Snapshot, first: int, last: int, *, streets: bool) -> str:
    """Draw unmet demand by area and by hour, and return what it shows."""
    ways = "A month, a week or some days: 2025-04, 2025-W14 or 2025-04-01..2025-04-15."
    period = st.text_input("Period", placeholder="All the data", help=ways, width=260, **bound("period")).strip()
    areas = network.unserved(snapshot, "area", period, first, last)
    if areas.empty:
        return "nobody asked for a ride. Widen the time of day or the period."
    if not areas["unserved"].any():
        if not network.unserved(snapshot, "area", "", 0, 24)["unserved"].any():
            note(network.NOTHING_UNSERVED)
        return "no attempt to get a ride went unserved."
    placed = areas.join(network.area_places(snapshot), on="area")
    known = areas["unserved_rate"].where(areas["rate_high"] - areas["rate_low"] <= _WIDEST_INTERVAL)
    highest = max(2 * areas["unserved"].sum() / areas["attempts"].sum(), known.fillna(0).max())
    rate, low, high = (areas[name].map("{:.0%}".format) for name in ("unserved_rate", "rate_low", "rate_high"))
    points = placed[["area", "people", "unserved_people", "lat", "lon"]].assign(
        heat=known / highest,
        size=3 + np.sqrt(areas["unserved_people"] / areas["unserved_people"].max()) * 20,
        rate=rate + " (" + low + " to " + high + ")",
    )
    tip = "{area}\n{unserved_people} of {people} people went unserved\nAttempts unserved: {rate}"
    city = network.unserved(snapshot, "area", "", 0, 24).join(network.area_places(snapshot), on="area")
    maps.draw(points, tip, maps.view_of(city.loc[city.index.repeat(city["people"])]), streets=streets, key="areas")
    if known.count():
        maps.legend("Attempts that went unserved", "0%", f"{min(highest, 1):.0%}")
    aside(
        "An area is drawn larger the more people went unserved in it, and grey if too few tried to tell its rate. A "
        "passenger's retries within 30 minutes are one attempt, which is served if any of them became a ride."
    )
    _rates(areas, "unserved-by-area")
    st.subheader("By hour of the day")
    hours = network.unserved(snapshot, "hour", period, first, last)
    rates = hours["unserved_rate"]
    margins = charts.margins(rates, hours["rate_low"], hours["rate_high"])
    colours = np.where(hours["stands_out"], charts.ORANGE, charts.BLUE)
    figure = go.Figure(go.Bar(x=hours["hour"], y=rates, error_y=margins, marker_color=colours))
    figure.update_xaxes(dtick=1).update_yaxes(tickformat=".0%")
    charts.draw(figure, 260, x="Hour", y="Attempts unserved", key="unserved hours")
    aside("Lines are 95% intervals. An orange hour is clearly above the rest.")
    with st.expander("As a table"):
        _rates(hours, "unserved-by-hour")
    return network.unserved_in_words(areas)


def _rates(rates: pd.DataFrame, name: str) -> None:
    ends = {"rate_low": "95% interval, from", "rate_high": "to"}
    columns = {end: st.column_config.NumberColumn(header, format="percent", step=0.001) for end, header in ends.items()}
    table(rates, name, columns)


def _busiest(snapshot: Snapshot) -> None:
    st.subheader("Start from the busiest")
    aside("Click an id for its history, scores, places and part of the network.")
    for column, entity in zip(st.columns(2, gap="large"), ("driver", "passenger"), strict=True):
        if len(people := history.everyone(snapshot, entity)):
            with column:
                table(people.head(_BUSIEST).reset_index(), None)

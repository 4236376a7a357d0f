"""Embeddings: everyone on a plane, their clusters, neighbours and segments, and any group as a cohort."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import address, charts, cohort_form, job_panel, pickers
from app.address import bound
from app.screens import lasso
from app.tables import download, table, with_spot_names
from app.text import aside, counted, explained, lead, note
from ridegraph.views import embeddings, network
from ridegraph.views.contrast import contrast, in_words
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot

_MOST_POINTS = 4000
_WIDTHS = {"when": 170, "how_often": 135, "how_far": 95, "where": 235, "rule": 290}


def show(snapshot: Snapshot) -> None:
    """Draw the Embeddings page. Segments need no model, so they show even where the picture cannot."""
    answer, (entity_box, *boxes) = st.container(), st.columns(3)
    with entity_box:
        entity = pickers.entity(snapshot, "Show", "show", clears="near")
    picture, segments, methods = st.container(), st.container(), st.container()
    is_saving = False
    with picture, explained():
        places = embeddings.layout(snapshot, entity)[0]
        if places.empty:
            note(f"The model knows no {entity} with a ride or a request. Choose another kind above.")
        else:
            with answer:
                lead(_answer(snapshot, entity, places))
            colours, sought = _choices(snapshot, entity, *boxes)
            is_saving = _picture(snapshot, entity, colours, sought)
            st.subheader("Clusters")
            _described(embeddings.clusters(snapshot, entity), "clusters")
            with methods:
                _other_methods(snapshot, entity, places.head(_MOST_POINTS), colours)
    if entity == "passenger" and snapshot.status.passengers:
        with segments, explained():
            _segments(snapshot, can_save=not is_saving)


def _answer(snapshot: Snapshot, entity: str, places: pd.DataFrame) -> str:
    sizes = places["cluster"].value_counts()
    largest = embeddings.in_travel_terms(snapshot, entity, places.index[places["cluster"] == sizes.index[0]])
    whose = "Rides from the largest" if entity == "spot" else "The largest"
    return (
        f"{counted(len(places), entity)} fall into {counted(len(sizes), 'cluster')}. {whose}, cluster "
        f"{sizes.index[0]}: {largest[0].lower()}{largest[1:]}"
    )


def _choices(snapshot: Snapshot, entity: str, colour_box: Any, search_box: Any) -> tuple[pd.Series, str | None]:
    """Ask what to colour by and whom to find. Return everyone's colour, as a number or a label, and the id sought."""
    places, traits = embeddings.layout(snapshot, entity)[0], embeddings.trait_names(snapshot, entity)
    trait = colour_box.selectbox(
        "Colour by", ["", *traits], format_func=lambda name: plain(name) or "cluster", **bound("colour")
    )
    with search_box:
        busiest = network.busiest(snapshot, entity)
        if entity == "spot":  # they may have been drawn again since the training
            busiest = [identity for identity in busiest if identity in places.index]
        sought = pickers.identity("Find", busiest, "near")
    return embeddings.trait(snapshot, entity, trait) if trait else "Cluster " + places["cluster"].astype("str"), sought


def _picture(snapshot: Snapshot, entity: str, colours: pd.Series, sought: str | None) -> bool:
    """Draw the points, and describe any selection and neighbours. Return whether anyone is selected."""
    (places, unplaced), nearest = embeddings.layout(snapshot, entity), None
    with explained():
        nearest = embeddings.nearest(snapshot, entity, sought) if sought else None
    shown = places.head(_MOST_POINTS)
    figure = _scatter(shown, colours)
    if nearest is not None:  # those who came after the training have neighbours, but no place
        _mark(figure, places.reindex(nearest[f"{entity}_id"]).dropna(), "Nearest", "circle-open", 13)
        _mark(figure, places.reindex([sought]).dropna(), "Found", "star", 20)
    corners = lasso.draw(figure, entity, str(snapshot.manifest.rating_run))
    some = f"A random {len(shown):,} of {len(places):,} are drawn, but a selection takes in everyone inside it. "
    aside(
        f"{some if len(shown) < len(places) else ''}Click a point to open its page, or draw around some to profile "
        "them. Close points are alike in where and when they travel; the axes, and long distances, mean nothing."
    )
    if unplaced:
        note(f"Left off the picture, with no ride or request for the model to go by: {counted(unplaced, entity)}.")
    inside = None if corners is None else embeddings.enclosed(places, *corners)
    if inside is not None:
        _profile_selection(snapshot, entity, inside)
    if nearest is not None:
        st.subheader("Nearest neighbours")
        address.link(f"Open the page of {entity} {sought}", address.to(entity, id=sought))
        table(with_spot_names(snapshot, nearest.join(places["cluster"], on=f"{entity}_id")), "neighbours")
    download(places.reset_index(), f"{entity}-layout", "Download every point")
    return inside is not None and bool(inside.any())


def _described(groups: pd.DataFrame, name: str) -> None:
    """Draw a table of clusters or segments, with room for the phrases that describe them."""
    headers = {"passenger_share": "Of all", "ride_share": "Of rides", "spend_share": "Of spend"}
    shares = {
        column: st.column_config.NumberColumn(header, format="percent", step=0.001)
        for column, header in headers.items()
    }
    phrases = {column: st.column_config.Column(plain(column).capitalize(), width=px) for column, px in _WIDTHS.items()}
    table(groups, name, shares | phrases, lines=3)


def _segments(snapshot: Snapshot, *, can_save: bool) -> None:
    st.subheader("Segments")
    segments, summary = embeddings.segments(snapshot), embeddings.segment_summary(snapshot)
    aside(
        "Clusters come from the model. Segments follow fixed rules about how each passenger travels, so a name means "
        "the same after every training."
    )
    if segments.doubt:
        note(segments.doubt)
    _described(summary, "segments")
    download(segments.passengers, "passenger-segments", "Download each passenger's segment")
    why = None if can_save else "Clear your selection first."
    name = st.selectbox(
        "Save a segment as a cohort",
        summary["segment"],
        None,
        help=why,
        disabled=not can_save,
        width=360,
        **bound("segment"),
    )
    if name and can_save:
        cohort_form.save(snapshot, {"segment": name})


def _scatter(places: pd.DataFrame, colours: pd.Series, *, legend: bool = True) -> go.Figure:
    """Return a plot of the places, coloured on a scale if `colours` holds numbers, and otherwise by label."""
    figure, colours = go.Figure(), colours.reindex(places.index)
    size = 9 if len(places) < 300 else 5
    marker: dict[str, Any] = {"size": size if legend else size - 1, "opacity": 0.8}

    def add(rows: pd.Series, name: str, **style: Any) -> None:
        some = places[rows]
        tips = {"hovertext": charts.as_text(some.index), "hoverinfo": "text", "name": name, "showlegend": bool(name)}
        tips["customdata"] = some.index.tolist()
        figure.add_scatter(x=some["x"], y=some["y"], mode="markers", marker=marker | style, **tips)

    if pd.api.types.is_numeric_dtype(colours):
        rest, (low, high) = colours.isna(), colours.quantile([0.02, 0.98])
        scale = {"colorscale": charts.SCALE, "cmin": low, "cmax": high, "colorbar": {"thickness": 12}}
        add(~rest, "", color=colours[~rest], showscale=legend, **scale)
    else:
        labels = colours.value_counts().index[: len(charts.PALETTE)].sort_values()
        for label, name, colour in zip(labels, charts.as_text(labels), charts.PALETTE, strict=False):
            add(colours == label, name, color=colour)
        rest = ~colours.isin(labels)
    if rest.any():
        add(rest, "None or other", color=charts.GREY)
    figure.update_layout(showlegend=legend)
    figure.update_legends(itemsizing="constant", itemclick=False, itemdoubleclick=False)
    return figure.update_xaxes(visible=False).update_yaxes(visible=False)


def _mark(figure: go.Figure, places: pd.DataFrame, name: str, symbol: str, size: int) -> None:
    colour = "white" if st.context.theme.type == "dark" else "black"
    marker = {"symbol": symbol, "size": size, "color": colour, "line_width": 2 if symbol.endswith("open") else 0}
    tips = {"hovertext": charts.as_text(places.index), "hoverinfo": "text"}
    tips["customdata"] = places.index.tolist()
    figure.add_scatter(x=places["x"], y=places["y"], mode="markers", name=name, marker=marker, **tips)


def _profile_selection(snapshot: Snapshot, entity: str, inside: pd.Series) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("Your selection", width="content")
        st.button("Clear", on_click=lasso.clear)
    if not inside.any():
        note("Nobody is inside it. Draw around some points.")
        return
    habits = embeddings.habits(snapshot, entity)
    differences = contrast(habits, inside)
    lead(f"{counted(inside.sum(), entity)} selected. Against the rest: {in_words(differences)}.")
    lead(embeddings.in_travel_terms(snapshot, entity, inside.index[inside]))
    if len(differences):
        charts.gaps(differences, key="selection gaps")
    members = habits[inside].rename_axis(f"{entity}_id").reset_index()
    with st.expander("As a table"):
        table(with_spot_names(snapshot, members), "selection")
    if entity == "passenger":
        origin = f"A selection on the Embeddings page, of run {snapshot.manifest.rating_run}"
        cohort_form.save(snapshot, {"ids": members["passenger_id"].tolist(), "origin": origin})


def _other_methods(snapshot: Snapshot, entity: str, shown: pd.DataFrame, colours: pd.Series) -> None:
    st.subheader("Beside other methods")
    others, own = embeddings.other_layouts(snapshot, entity), embeddings.method(snapshot.trained())
    aside("PHINE learns from patterns, PATH from random walks, and NEIGHBOR from single edges. Colours are as above.")
    if others:
        layouts = {own: shown} | {name: places.reindex(shown.index) for name, places in others.items()}
        for column, (name, places) in zip(st.columns(len(layouts), border=True), layouts.items(), strict=True):
            with column:
                st.markdown(f"**{name}**")
                charts.draw(_scatter(places.head(_MOST_POINTS // 2), colours, legend=False), 300, key=f"beside {name}")
    missing = [name for name in embeddings.METHODS if name not in (own, *others)]
    if missing and snapshot.trained().predicts:
        steps = [("train", {"model": name.lower(), "serve": False}) for name in missing]
        job_panel.button(snapshot, f"Train {' and '.join(missing)} to compare", "Training other methods", steps)

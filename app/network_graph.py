"""A part of the network as a picture, in which each node leads to its page."""

from collections.abc import Callable, Collection, Mapping

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import address, charts
from ridegraph.views.entities.history import ENTITIES
from ridegraph.views.entities.neighbourhood import Node

_MOST_NAMED_NODES = 70


def draw(
    edges: pd.DataFrame,
    *,
    key: str,
    large: Collection[Node] = (),
    names: Mapping[Node, str] | None = None,
    on_click: Callable[[Node], None] | None = None,
) -> None:
    """Draw a graph, with a colour for each type of node and thicker lines for heavier edges.

    A click on a node's name opens its page.

    Args:
        edges: A table with `source_type`, `source`, `target_type`, `target` and `weight`.
        key: Streamlit's key for the chart.
        large: The nodes to draw larger. They are named even in a graph too crowded to name the rest.
        names: What to call some nodes in place of their ids.
        on_click: Called with the node whose dot was clicked. By default that opens its page too.
    """
    ends = {f"{end}_node": list(zip(edges[f"{end}_type"], edges[end], strict=True)) for end in ("source", "target")}
    edges = edges.assign(**ends)
    nodes, figure = _places(edges), go.Figure()
    for width, some in edges.groupby(np.ceil(3 * edges["weight"] / max(edges["weight"].max(), 3))):
        a, b = (nodes.loc[some[end].tolist()] for end in ends)
        x, y = (np.column_stack([a[axis], b[axis], np.full(len(a), np.nan)]).ravel() for axis in "xy")
        line = {"width": 1.3 * width - 0.3, "color": charts.GREY}
        figure.add_scatter(
            x=x, y=y, mode="lines", line=line, opacity=0.25 + 0.15 * width, hoverinfo="skip", showlegend=False
        )
    called = {node: (names or {}).get(node, node[1]) for node in nodes.index}
    named = nodes if len(nodes) <= _MOST_NAMED_NODES else nodes[nodes.index.isin(list(large))]
    style = {"showarrow": False, "captureevents": True, "yanchor": "bottom"}
    figure.layout.annotations = [  # a trace's own text lies under the layer that takes the clicks
        style | {"x": x, "y": y, "text": _label(node, called[node]), "yshift": 12 if node in large else 7}
        for node, x, y in named.itertuples()
    ]
    for kind, some in nodes.groupby(level=0):
        figure.add_scatter(
            x=some["x"],
            y=some["y"],
            name=kind,
            mode="markers",
            customdata=[list(node) for node in some.index],
            hovertext=charts.as_text(pd.Index([called[node] for node in some.index])),
            hoverinfo="text+name",
            marker={
                "color": charts.ENTITY_COLOURS[kind],
                "opacity": 1,
                "size": [24 if node in large else 14 for node in some.index],
            },
            cliponaxis=False,
        )
    figure.update_xaxes(visible=False, range=[-1.25, 1.25]).update_yaxes(visible=False, range=[-1.08, 1.25])
    figure.update_layout(dragmode="pan", legend_itemclick=False, legend_itemdoubleclick=False)

    def clicked() -> None:
        for point in st.session_state[key].selection.points:
            (on_click or _open)((point["customdata"][0], point["customdata"][1]))

    charts.draw(figure, 440 if len(nodes) < 30 else 620, key=key, on_select=clicked, selection_mode="points")


def _places(edges: pd.DataFrame) -> pd.DataFrame:
    """Return `x` and `y`, each from -1 to 1, by node. Distances follow the number of steps between nodes."""
    links = nx.from_pandas_edgelist(edges, "source_node", "target_node")
    steps = dict(nx.shortest_path_length(links))
    apart = max(max(reach.values()) for reach in steps.values()) / 2 + 2  # unlinked parts would otherwise fly off
    places = nx.kamada_kawai_layout(links, {node: dict.fromkeys(links, apart) | reach for node, reach in steps.items()})
    nodes = pd.DataFrame(places, ["x", "y"]).T
    return (2 * nodes - nodes.min() - nodes.max()) / (nodes.max() - nodes.min()).clip(lower=0.5)


def _label(node: Node, name: str) -> str:
    longest = 12 if name == node[1] else 40
    if node[0] in ENTITIES:
        return charts.link(name, *node, longest).replace(", ", ",<br>")
    return charts.as_text(pd.Index([name]), longest)[0]


def _open(node: Node) -> None:
    if node[0] in ENTITIES:
        address.go(address.to(node[0], id=node[1]))

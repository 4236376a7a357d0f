"""The Embeddings page's picture as a control: a click opens a point's page, and a lasso is kept in the address.

The parameter `lasso` holds the kind of point, the run whose picture was drawn on, and each corner's x and y.
"""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from app import charts
from app.text import note

_MOST_CORNERS = 80  # which keeps an address short enough to send
_JOINT = "_"


def draw(figure: go.Figure, entity: str, run: str) -> tuple[list[float], list[float]] | None:
    """Draw a picture whose points have their ids as `customdata`. Return the lasso's xs and ys, if there is one."""
    kept = st.query_params.get("lasso", "")
    corners, key = _corners(kept, entity, run), f"layout {entity} {run} {kept}"
    if corners:
        outline = "M" + "L".join(f"{x},{y}" for x, y in zip(*corners, strict=True)) + "Z"
        figure.add_shape(type="path", path=outline, line={"dash": "dot", "color": charts.GREY, "width": 2.5})

    def chosen() -> None:
        selection = st.session_state[key].selection
        shapes = [(lasso["x"], lasso["y"]) for lasso in selection.lasso]
        shapes += [([*box["x"], *box["x"][::-1]], [box["y"][0]] * 2 + [box["y"][1]] * 2) for box in selection.box]
        if shapes:
            points = np.column_stack(shapes[-1])
            points = points[np.linspace(0, len(points) - 1, min(len(points), _MOST_CORNERS)).astype(int)]
            st.query_params["lasso"] = _JOINT.join([entity, run, *(f"{value:.4g}" for value in points.ravel())])

    figure.update_layout(dragmode="lasso").update_traces(meta={"page": entity})  # links.js follows the clicks
    charts.draw(figure, 520, key=key, on_select=chosen, selection_mode=["lasso", "box"])
    return corners


def clear() -> None:
    """Take the lasso out of the address."""
    st.query_params.pop("lasso", None)


def _corners(kept: str, entity: str, run: str) -> tuple[list[float], list[float]] | None:
    if not kept.startswith(entity + _JOINT):
        return None
    if not kept.startswith(start := _JOINT.join([entity, run, ""])):
        note("This link's selection was drawn on an earlier model's picture, where it held others. Draw it again.")
        return None
    try:
        corners = np.array(kept.removeprefix(start).split(_JOINT), float).reshape(-1, 2)
    except ValueError:
        note("This link's selection is cut short or damaged. Draw it again.")
        return None
    return corners[:, 0].tolist(), corners[:, 1].tolist()

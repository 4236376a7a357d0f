"""The latest comparison of each kind, and starting a new one."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, job_panel
from app.address import bound
from app.screens.models import glossary
from app.tables import table
from app.text import aside, lead, note, warn
from ridegraph import Comparison
from ridegraph.views import runs
from ridegraph.views.snapshot import Snapshot

_KINDS: dict[str, tuple[str, str, dict[str, Any]]] = {  # the title, and the method of Workspace with its keywords
    "rating": ("Rating models", "compare", {}),
    "intent": ("Intent models", "compare_intent", {}),
    "embeddings": ("Embeddings", "study", {"subject": "embeddings"}),
    "patterns": ("PHINE's patterns", "study", {"subject": "patterns"}),
    "architecture": ("PHINE's layers", "study", {"subject": "architecture"}),
}
_METHODS = {
    "phine": "the model",
    "popularity": "what is popular",
    "counts": "visit counts",
    "svd": "SVD of the counts",
    "fastrp": "FastRP",
}


def show(snapshot: Snapshot) -> None:
    """Draw the Comparisons section of the Runs page."""
    st.subheader("Comparisons")
    kind = st.segmented_control(
        "Compare",
        list(_KINDS),
        default="rating",
        format_func=lambda kind: _KINDS[kind][0],
        required=True,
        **bound("comparison"),
    )
    _, method, options = _KINDS[str(kind)]
    result = runs.comparisons(snapshot).get(str(kind))
    if result is None:
        note("This has not been run. It trains many models, so it takes several times as long as one training.")
    else:
        draw = {"intent": _intent, "embeddings": _recalls}.get(str(kind), _errors)
        draw(result)
        glossary.explain(result.to_frame().get("model", []))
        warn(result.warnings)
        table(result.to_frame(), f"comparison-{kind}")
        aside(f"Run on {pd.Timestamp(result.details['made_at']):%d %B %Y at %H:%M} UTC, on the data of that time.")
    job_panel.button(snapshot, "Run the comparison", "Comparing", [(method, options)])


def _errors(result: Comparison) -> None:
    """Draw each rating model's error as its difference from the reference model's. Unclear ones are pale."""
    rows, against = result.to_frame(), result.details["against"]
    names = rows.loc[:, :"mse"].iloc[:, :-1].agg(", ".join, axis=1)
    clear = rows["p_value"].astype(float) < 0.05
    worse, better = (int((clear & (sign * rows["difference"] > 0)).sum()) for sign in (1, -1))
    lead(
        f"On {result.details['test_rides']:,} held-out ratings, '{against}' is clearly better than {worse} of the "
        f"other {len(rows) - 1} and clearly worse than {better}. Where a line crosses zero, these rides cannot tell."
    )
    errors = charts.margins(rows["difference"], rows["difference_low"], rows["difference_high"])
    style = {"error_x": errors, "marker_color": np.where(clear, charts.BLUE, "rgba(42,125,225,.35)")}
    title = f"Squared error above that of '{against}', with a 95% interval"
    charts.bars(names, rows["difference"], title, key="errors", **style)


def _recalls(result: Comparison) -> None:
    """Draw the recall of each way to make vectors, for passengers, drivers and spots side by side."""
    rows = result.to_frame()
    first = rows[rows["entity"] == rows["entity"][0]].set_index("method")
    rival = first["recall"].drop("phine").idxmax()
    doubt = "" if (first["p_value"][rival] or 1) < 0.05 else " These rides cannot tell the two apart."
    lead(
        f"For {rows['entity'][0]}s, the model's embeddings have a recall of {first['recall']['phine']:.1%}. The best "
        f"method that needs no training, {_METHODS[rival]}, has {first['recall'][rival]:.1%}.{doubt}"
    )
    for column, (entity, own) in zip(st.columns(3), rows.groupby("entity", sort=False), strict=False):
        with column:
            style = {"marker_color": np.where(own["method"] == "phine", charts.BLUE, charts.GREY)}
            title = f"Recall for {own['judged'].iloc[0]:,} {entity}s"
            charts.bars(own["method"].map(_METHODS), own["recall"], title, key=f"recall {entity}", **style)
    aside(
        "Vectors are learned from the earlier rides. Each one's 30 nearest then suggest 20 places that are new to "
        "them, or for a spot 20 new visitors. Recall is the share of the real ones that they found."
    )


def _intent(result: Comparison) -> None:
    """Draw the ROC curve of each intent model."""
    rows = result.to_frame().query("study == 'models'").set_index("model")
    lead(
        f"Validation chose '{result.best}'. On the test its AUC is {rows['auc'][result.best]:.3f}, against "
        f"{rows['auc']['recency']:.3f} for going by the latest request alone."
    )
    figure = go.Figure()
    for curve in result.details["roc"]:
        if curve["study"] == "models":
            figure.add_scatter(x=curve["false_positive_rate"], y=curve["true_positive_rate"], name=curve["model"])
    charts.draw(figure, 400, x="Share of non-riders taken", y="Share of riders reached", key="roc")

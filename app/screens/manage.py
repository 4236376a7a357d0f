"""Data: adding files to the workspace."""

from app.screens import add_data
from app.text import lead
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Data page."""
    lead("Add a file of rides, or of anything else that the workspace keeps.")
    add_data.show(snapshot)

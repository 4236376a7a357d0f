"""A saved wave's two downloads: the list for the mailing tool, and both arms for analysis."""

import re

from app.tables import download
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot, name: str, wave: int, place: str = "cohort") -> None:
    """Offer one wave of a cohort. `place` begins the files' names, and tells apart two offers on one page.

    The rows are read at the press of a button, so that an opt-out since the page was drawn is obeyed.
    """
    workspace = snapshot.workspace
    stem = file_name(f"{place} {name} wave {wave}")
    download(lambda: workspace.recipients(name, wave=wave), f"{stem}-to-send", "Export the list to send", main=True)
    download(lambda: workspace.cohort(name, wave=wave).members, f"{stem}-both-arms", "Both arms, for analysis")


def file_name(words: str) -> str:
    """Return words, such as a cohort's name, with hyphens for all that a file's name should not hold."""
    return re.sub(r"\W+", "-", words)

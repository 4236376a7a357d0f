"""What the rest of the program needs from a graph store."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol

import pandas as pd

from graph.network import Network

# Raise this whenever the graph's schema or the meaning of its values changes. A graph without a number is of format 0.
GRAPH_FORMAT = 2
EDGE_COLUMNS = {"source_type": "str", "source": "str", "target_type": "str", "target": "str", "weight": "float64"}


class Store(Protocol):
    """A copy of one workspace's network. Every write makes a new version, named by the caller.

    A store keeps any files for a version in a folder of that name, which the caller deletes when it is outdated.
    """

    def holds(self, version: str) -> bool:
        """Return whether this version can be read now: it is whole, and in this release's format."""

    def holds_outdated(self, version: str) -> bool:
        """Return whether this version was written in another release's format, and so must be written again."""

    def check_writable(self) -> None:
        """Raise BadRequestError if `write` would touch data that is not this workspace's."""

    def write(self, network: Network, version: str) -> None:
        """Store a whole network as a new version."""

    def edges(self, version: str, query: str, before: datetime) -> pd.DataFrame:
        """Return the `EDGE_COLUMNS` of a trusted pattern query, in any order. `before` is its `$before`."""

    def address(self, version: str) -> Mapping[str, Any]:
        """Return what `graph.query.worker` needs to reach this version from another process."""

    def close(self) -> None:
        """Release any connection."""

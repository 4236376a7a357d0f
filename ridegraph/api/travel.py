"""The methods of `Workspace` that say how and where passengers travel, and where their requests go unmet."""

from ridegraph.api.base import WorkspaceBase


class TravelMethods(WorkspaceBase):
    """The methods that say how and where passengers travel, and where their requests go unmet."""

"""The methods of `Workspace` that find the passengers who are leaving, or who should get a call."""

from ridegraph.api.base import WorkspaceBase


class RetentionMethods(WorkspaceBase):
    """The methods that find the passengers who are leaving, or who should get a call."""

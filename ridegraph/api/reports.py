"""The methods of `Workspace` that report on a period: why ratings moved, and how each driver did."""

from ridegraph.api.base import WorkspaceBase


class ReportMethods(WorkspaceBase):
    """The methods that report on a period: why ratings moved, and how each driver did."""

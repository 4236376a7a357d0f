"""The methods of `Workspace` that plan trials, and learn whom a coupon persuades."""

from ridegraph.api.base import WorkspaceBase


class UpliftMethods(WorkspaceBase):
    """The methods that plan trials, and learn whom a coupon persuades."""

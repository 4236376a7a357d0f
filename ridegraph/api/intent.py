"""The methods of `Workspace` that predict who will ask for a ride."""

from ridegraph.api.base import Base


class IntentMethods(Base):
    pass

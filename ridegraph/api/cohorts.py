"""The methods of `Workspace` that choose audiences and measure campaigns."""

from ridegraph.api.base import Base


class CohortMethods(Base):
    pass

"""What a check says."""

import re
from typing import Literal, NamedTuple, Self

from ridegraph.errors import RideGraphError


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "broken"]
    finding: str
    remedy: str = ""

    @classmethod
    def of(cls, check: str, error: Exception, remedy: str) -> Self:
        """RideGraph's own errors end with their remedy. `remedy` is for the others."""
        said = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, RideGraphError) and (parts := re.fullmatch(r"(.+\.) ([A-Z].+)", said)):
            return cls(check, "broken", parts[1], parts[2])
        return cls(check, "broken", said, remedy)

"""The result of one of `doctor`'s checks."""

from typing import Literal, NamedTuple, Self


class Finding(NamedTuple):
    """One row of `doctor`'s report.

    Attributes:
        check: The check's name, such as "record".
        status: Whether all is well. Only "broken" makes the command fail.
        finding: What the check found, in whole sentences.
        remedy: What to do about it. It is empty if all is well.
    """

    check: str
    status: Literal["ok", "warning", "broken"]
    finding: str
    remedy: str = ""

    @classmethod
    def from_error(cls, check: str, error: Exception, remedy: str) -> Self:
        """Return a "broken" finding that shows the error's whole message, beside the check's own remedy."""
        return cls(check, "broken", " ".join(str(error).split()) or type(error).__name__, remedy)

"""The error for Cypher that Neo4j runs and the embedded store cannot."""

from graph.errors import BadRequestError


def unavailable(what: str, advice: str) -> BadRequestError:
    """Return an error that names a piece of a query, and says what to write in its place."""
    return BadRequestError(f"The embedded store cannot run {' '.join(what.split())}. {advice}")

"""Failures of the graph layer. Each message is one line that a user can act on."""


class GraphError(Exception):
    """A store or server could not do what was asked."""


class BadRequestError(GraphError):
    """The request is at fault: a refused or invalid query, or a database that is not ours to write."""

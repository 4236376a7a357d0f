"""`graph` and `ml` cannot import the public errors, so theirs are translated here."""

from collections.abc import Iterator
from contextlib import contextmanager

from graph.errors import BadRequestError, GraphError
from ml.errors import CannotTrainError
from ridegraph.errors import InputError, RideGraphError


@contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except (BadRequestError, CannotTrainError) as error:
        raise InputError(str(error)) from error
    except GraphError as error:
        raise RideGraphError(str(error)) from error

"""The errors that RideGraph raises on purpose. Each message says what is wrong, where, and what to do."""


class RideGraphError(Exception):
    """Something failed that the input did not cause, such as a server that is down. The command line exits with 1."""


class InputError(RideGraphError):
    """A file, argument, setting or query cannot be used as it is. The command line exits with 2."""


class InputWarning(UserWarning):
    """A result was given, but part of the input could not be used, or the result should be read with care."""

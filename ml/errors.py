"""The error that `ml` raises when the user can put the cause right."""


class CannotTrainError(Exception):
    """The data or the settings do not allow training. The message says what to change."""

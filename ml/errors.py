class CannotTrainError(Exception):
    """The data or the settings do not allow training. The message says what to change."""

"""The Runs page and its sections."""

"""The accuracy and the speed of the intent model."""

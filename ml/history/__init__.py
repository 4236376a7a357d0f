"""What was known about each person at a given moment."""

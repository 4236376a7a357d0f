"""Spots: places bound to times of day, merged until each is well visited."""

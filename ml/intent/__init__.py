"""Predicting who will ask for a ride soon."""

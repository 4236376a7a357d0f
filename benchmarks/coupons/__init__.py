"""Cohorts, planned trials and the uplift model, on public and simulated data."""

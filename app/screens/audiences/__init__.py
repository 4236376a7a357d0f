"""The ways to choose a new audience on the Cohorts page, and the controls that they share."""

"""`retrain`: the recurring job."""

"""`schedule`: run `retrain` at the times of a cron expression."""

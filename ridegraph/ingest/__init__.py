"""From a user's file to checked rows, merged by key into a stored table."""

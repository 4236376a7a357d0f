"""What each command does, from the record to its result."""

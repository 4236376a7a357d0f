"""The workspace folder: its manifest, record, runs and store."""

"""`campaign report`: from an outcome file, or from saved cohorts."""

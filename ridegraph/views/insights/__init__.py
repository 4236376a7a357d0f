"""The figures of the Report, Drivers and Retention pages, and those of them that need attention."""

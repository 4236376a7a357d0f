"""One driver, passenger, spot or ride: its requests, its standing, and its part of the graph, all from the record."""

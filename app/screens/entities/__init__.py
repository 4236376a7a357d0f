"""The page of one driver, passenger, spot or ride, whose id is in the address."""

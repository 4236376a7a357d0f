"""The pages that say what happened and whom to follow up: Report, Rides, Drivers and Retention."""

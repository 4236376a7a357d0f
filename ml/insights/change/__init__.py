"""Why the mean rating differs between two periods. Start at `explanation`.

Every function here takes rated rides of both periods, with `rating`, `is_after`, `passenger_id` and `driver_id`.
"""

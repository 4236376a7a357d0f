// RideGraph's relationships go first, so that no transaction has to detach a busy node.
MATCH (n:Driver|Passenger|Ride|Spot|Cohort)
CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 20000 ROWS

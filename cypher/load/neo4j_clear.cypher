// Relationships go first, so that no transaction has to detach a busy node.
MATCH ()-[r:DROVE|TOOK|STOPPED_AT|RODE_WITH|VISITED|NEXT_TO|REQUESTED|IN_COHORT]->()
CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS;
MATCH (n:Driver|Passenger|Ride|Spot|Cohort)
CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS;

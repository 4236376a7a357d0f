MATCH (a:Driver|Passenger|Ride|Spot)-[r:<types>]->(b)
CALL (a, r, b) {
<set_aside>
DELETE r
} IN TRANSACTIONS OF 20000 ROWS

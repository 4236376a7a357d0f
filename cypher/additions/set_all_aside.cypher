// Ahead of replacing the database, which carries over every relationship that is not of RideGraph's types.
MATCH (a:Driver|Passenger|Ride|Spot)-[r:<types>]->(b)
WHERE any(key IN keys(r) WHERE NOT key IN $own[type(r)])
CALL (a, r, b) {
<set_aside>
DELETE r
} IN TRANSACTIONS OF 20000 ROWS

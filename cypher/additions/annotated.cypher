// Whether any relationship of RideGraph's has a property of someone else's.
MATCH (a:Driver|Passenger|Ride|Spot)-[r:<types>]->(b)
WHERE any(key IN keys(r) WHERE NOT key IN $own[type(r)])
RETURN true LIMIT 1

// Passengers who rode often, but not since a date.
// param: since
// param: min_rides = 5
MATCH (p:Passenger)-[:TOOK]->(r:Ride)
WITH p.id AS passenger, count(*) AS rides, max(r.start_at) AS last_ride
WHERE rides >= $min_rides AND last_ride < $since
RETURN passenger, rides, last_ride
ORDER BY rides DESC, passenger

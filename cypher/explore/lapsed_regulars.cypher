// Passengers who took many rides, but not at all since a date. slowing_regulars has those who still ride.
// param: since
// param: min_rides = 5
// days_ridden tells a regular from a visitor who had one busy weekend.
MATCH (p:Passenger)-[:TOOK]->(r:Ride)
WITH p.id AS passenger, count(*) AS rides, max(r.start_at) AS last_ride, count(DISTINCT date(r.start_at)) AS days_ridden
WHERE rides >= $min_rides AND last_ride < $since
RETURN passenger, rides, last_ride, days_ridden
ORDER BY rides DESC, passenger

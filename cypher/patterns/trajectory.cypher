// Pattern (c): a passenger and the spots on their rides.
// start: passenger
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
WITH DISTINCT p, r, s
WITH p, s, count(*) AS weight
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, weight

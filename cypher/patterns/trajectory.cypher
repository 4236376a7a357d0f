// Pattern (c): a passenger and the spots on their rides.
// start: passenger
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
WITH p.id AS source, s.id AS target, count(DISTINCT r.id) AS weight
RETURN 'passenger' AS source_type, source, 'spot' AS target_type, target, weight

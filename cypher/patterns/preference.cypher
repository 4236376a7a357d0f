// Pattern (d): a spot and the drivers and passengers who have been there.
// The second half is worded exactly as the trajectory pattern, so that it runs once for both.
// start: spot
MATCH (d:Driver)-[:DROVE]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
WITH d.id AS source, s.id AS target, count(DISTINCT r.id) AS weight
RETURN 'driver' AS source_type, source, 'spot' AS target_type, target, weight
UNION ALL
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
WITH p.id AS source, s.id AS target, count(DISTINCT r.id) AS weight
RETURN 'passenger' AS source_type, source, 'spot' AS target_type, target, weight

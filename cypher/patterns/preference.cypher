// Pattern (d): a spot and the drivers and passengers who have been there.
// The second half is worded exactly as the trajectory pattern, so that it runs once for both.
// start: spot
MATCH (d:Driver)-[v:VISITED]->(s:Spot)
RETURN 'driver' AS source_type, d.id AS source, 'spot' AS target_type, s.id AS target, v.rides AS weight
UNION ALL
MATCH (d:Driver)-[:DROVE]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at >= $before
WITH DISTINCT d, r, s
WITH d, s, count(*) AS later
RETURN 'driver' AS source_type, d.id AS source, 'spot' AS target_type, s.id AS target, -later AS weight
UNION ALL
MATCH (p:Passenger)-[v:VISITED]->(s:Spot)
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, v.rides AS weight
UNION ALL
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at >= $before
WITH DISTINCT p, r, s
WITH p, s, count(*) AS later
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, -later AS weight

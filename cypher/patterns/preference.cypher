// Pattern (d): a spot and the drivers and passengers who have been there.
// start: spot
MATCH (d:Driver)-[:DROVE]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
RETURN 'spot' AS source_type, s.id AS source, 'driver' AS target_type, d.id AS target, count(DISTINCT r.id) AS weight
UNION ALL
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at < $before
RETURN 'spot' AS source_type, s.id AS source, 'passenger' AS target_type, p.id AS target, count(DISTINCT r.id) AS weight

// Pattern (c): a passenger and the spots on their rides.
// The stored count of all rides, less those from $before on, takes far less time and memory than counting the rest.
// start: passenger
MATCH (p:Passenger)-[v:VISITED]->(s:Spot)
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, v.rides AS weight
UNION ALL
MATCH (p:Passenger)-[:TOOK]->(r:Ride)-[:STOPPED_AT]->(s:Spot)
WHERE r.start_at >= $before
WITH DISTINCT p, r, s
WITH p, s, count(*) AS later
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, -later AS weight

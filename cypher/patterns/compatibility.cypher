// Pattern (e): drivers and passengers who have been on a ride together. All their rides, less those from $before on.
// start: driver
// start: passenger
MATCH (p:Passenger)-[w:RODE_WITH]->(d:Driver)
RETURN 'passenger' AS source_type, p.id AS source, 'driver' AS target_type, d.id AS target, w.rides AS weight
UNION ALL
MATCH (p:Passenger)-[:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
WHERE r.start_at >= $before
WITH p.id AS source, d.id AS target, count(*) AS later
RETURN 'passenger' AS source_type, source, 'driver' AS target_type, target, -later AS weight

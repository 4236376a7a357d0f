// Pattern (e): drivers and passengers who have been on a ride together.
// start: driver
// start: passenger
MATCH (p:Passenger)-[:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
WHERE r.start_at < $before
WITH p.id AS source, d.id AS target, count(*) AS weight
RETURN 'passenger' AS source_type, source, 'driver' AS target_type, target, weight

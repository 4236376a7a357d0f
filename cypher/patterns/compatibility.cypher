// Pattern (e): drivers and passengers who have been on a ride together.
// start: driver
// start: passenger
MATCH (p:Passenger)-[:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
WHERE r.start_at < $before
RETURN 'passenger' AS source_type, p.id AS source, 'driver' AS target_type, d.id AS target, count(*) AS weight

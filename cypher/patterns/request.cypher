// A passenger and the spots where they asked for a ride that did not take place, or that names no driver.
// The paper has no such pattern.
// start: passenger
MATCH (p:Passenger)-[q:REQUESTED]->(s:Spot)
WHERE q.at < $before
WITH p, s, count(*) AS weight
RETURN 'passenger' AS source_type, p.id AS source, 'spot' AS target_type, s.id AS target, weight

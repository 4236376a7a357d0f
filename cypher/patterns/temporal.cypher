// Pattern (b): spots at the same place that follow each other in time.
// start: spot
MATCH (a:Spot)-[n:NEXT_TO]->(b:Spot)
WHERE n.kind = 'time' AND a.id < b.id
RETURN 'spot' AS source_type, a.id AS source, 'spot' AS target_type, b.id AS target, 1 AS weight

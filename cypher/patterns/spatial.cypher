// Pattern (a): spots that touch in space at the same time of day.
// start: spot
MATCH (a:Spot)-[n:NEXT_TO]->(b:Spot)
WHERE n.kind = 'space' AND a.id < b.id
RETURN 'spot' AS source_type, a.id AS source, 'spot' AS target_type, b.id AS target, 1 AS weight

// The commonest first legs: from a pickup's spot to the next stop's.
// param: top = 30
MATCH (r:Ride)-[pickup:STOPPED_AT]->(a:Spot)
WHERE pickup.position = 0
MATCH (r)-[onward:STOPPED_AT]->(b:Spot)
WHERE onward.position = 1
RETURN a.id AS from_spot, b.id AS to_spot, count(*) AS rides
ORDER BY rides DESC, from_spot, to_spot
LIMIT $top

// The spots with the most pickups.
// param: top = 20
MATCH (r:Ride)-[stop:STOPPED_AT]->(s:Spot)
WHERE stop.position = 0
RETURN s.id AS spot, s.lat AS lat, s.lon AS lon, s.minute_from AS minute_from, s.minute_to AS minute_to,
  count(*) AS pickups
ORDER BY pickups DESC, spot
LIMIT $top

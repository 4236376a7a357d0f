// The spots where the most requests did not become rides.
// param: top = 20
MATCH (:Passenger)-[:REQUESTED]->(s:Spot)
RETURN s.id AS spot, s.lat AS lat, s.lon AS lon, s.minute_from AS minute_from, s.minute_to AS minute_to,
  count(*) AS requests
ORDER BY requests DESC, spot
LIMIT $top

// The spots with the most pickups for each square kilometre and hour of the day.
// param: top = 20
// Spots are drawn to have about equally many visits, so the busy ones are small, and a plain count says little.
MATCH (r:Ride)-[stop:STOPPED_AT]->(s:Spot)
WHERE stop.position = 0
OPTIONAL MATCH (p:Passenger)-[:TOOK]->(r)
WITH s, count(DISTINCT r.id) AS pickups, count(DISTINCT p.id) AS people
RETURN s.id AS spot, s.lat AS lat, s.lon AS lon, s.minute_from AS minute_from, s.minute_to AS minute_to, s.km2 AS km2,
  60.0 * pickups / s.km2 / (s.minute_to - s.minute_from) AS pickups_per_km2_hour, people, pickups
ORDER BY pickups_per_km2_hour DESC, spot
LIMIT $top

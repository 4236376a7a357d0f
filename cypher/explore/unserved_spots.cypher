// The spots where the most people asked for a ride and got none, even on retrying.
// param: top = 20
// `unserved` counts attempts, as `ridegraph unserved` does by area. `requests` counts every retry too.
MATCH (p:Passenger)-[q:REQUESTED]->(s:Spot)
WITH s, p, count(*) AS tries, sum(q.unserved) AS lost
WITH s, count(CASE WHEN lost > 0 THEN 1 END) AS people, sum(lost) AS unserved, sum(tries) AS requests
WHERE people > 0
RETURN s.id AS spot, s.lat AS lat, s.lon AS lon, s.minute_from AS minute_from, s.minute_to AS minute_to,
  people, unserved, requests
ORDER BY people DESC, s.km2 * (minute_to - minute_from), spot
LIMIT $top

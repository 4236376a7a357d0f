// The drivers with the lowest plain mean rating. The Drivers page and command allow for strict raters, and for chance.
// param: min_ratings = 10
// param: top = 20
MATCH (d:Driver)-[:DROVE]->(r:Ride)
OPTIONAL MATCH (p:Passenger)-[took:TOOK]->(r)
WITH d.id AS driver, r.start_at AS start_at, CASE WHEN p.id IS NULL THEN r.rating ELSE took.rating END AS stars,
  CASE WHEN took.rating IS NOT NULL THEN p.id END AS rater
WITH driver, count(stars) AS ratings, sum(stars) AS total, max(start_at) AS last_ride, count(DISTINCT rater) AS raters
WHERE ratings >= $min_ratings AND ratings > 0
RETURN driver, ratings, total / ratings AS mean_rating, raters, last_ride
ORDER BY mean_rating, driver
LIMIT $top

// The drivers with the lowest mean rating, among those with enough ratings.
// param: min_ratings = 10
// param: top = 20
MATCH (d:Driver)-[:DROVE]->(:Ride)<-[took:TOOK]-(:Passenger)
WHERE took.rating IS NOT NULL
WITH d.id AS driver, count(*) AS ratings, sum(took.rating) AS total
WHERE ratings >= $min_ratings
RETURN driver, ratings, total / ratings AS mean_rating
ORDER BY mean_rating, driver
LIMIT $top

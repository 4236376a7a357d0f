// One driver's rides, latest first, with a row for each passenger.
// param: driver
// param: top = 100
MATCH (d:Driver {id: $driver})-[:DROVE]->(r:Ride)
OPTIONAL MATCH (p:Passenger)-[took:TOOK]->(r)
RETURN d.id AS driver, r.id AS ride, p.id AS passenger, r.start_at AS start_at,
  CASE WHEN p.id IS NULL THEN r.rating ELSE took.rating END AS rating,
  CASE WHEN p.id IS NULL THEN r.predicted_rating ELSE took.predicted_rating END AS predicted_rating
ORDER BY start_at DESC, ride, passenger
LIMIT $top

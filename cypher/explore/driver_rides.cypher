// One driver's rides, latest first.
// param: driver
// param: top = 100
MATCH (d:Driver {id: $driver})-[:DROVE]->(r:Ride)
OPTIONAL MATCH (p:Passenger)-[:TOOK]->(r)
RETURN d.id AS driver, r.id AS ride, p.id AS passenger, r.start_at AS start_at, r.rating AS rating,
  r.predicted_rating AS predicted_rating
ORDER BY start_at DESC, ride, passenger
LIMIT $top

// One passenger's rides, latest first.
// param: passenger
MATCH (p:Passenger {id: $passenger})-[took:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
RETURN r.id AS ride, r.start_at AS start_at, d.id AS driver, took.rating AS rating,
  took.predicted_rating AS predicted_rating
ORDER BY start_at DESC, ride

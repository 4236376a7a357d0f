// The unrated rides of all time that most likely went badly. Empty until a model is trained.
// param: top = 20
MATCH (p:Passenger)-[took:TOOK]->(r:Ride)<-[:DROVE]-(d:Driver)
WHERE took.rating IS NULL AND took.unhappy_probability IS NOT NULL
RETURN r.id AS ride, p.id AS passenger, d.id AS driver, took.unhappy_probability AS unhappy_probability,
  r.start_at AS start_at, r.minutes AS minutes
ORDER BY unhappy_probability DESC, ride, passenger
LIMIT $top

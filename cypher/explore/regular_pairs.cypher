// The passengers and drivers who ride together most.
// param: top = 50
MATCH (p:Passenger)-[w:RODE_WITH]->(d:Driver)
RETURN p.id AS passenger, d.id AS driver, w.rides AS rides, w.weight AS share_of_passengers_rides
ORDER BY rides DESC, passenger, driver
LIMIT $top

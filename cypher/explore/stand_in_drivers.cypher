// The drivers who share the most passengers with one driver.
// param: driver
// param: top = 20
MATCH (d:Driver {id: $driver})<-[:RODE_WITH]-(p:Passenger)
MATCH (p)-[:RODE_WITH]->(other:Driver)
WHERE other.id <> d.id
RETURN d.id AS driver, other.id AS other_driver, count(*) AS shared_passengers
ORDER BY shared_passengers DESC, other_driver
LIMIT $top
